"""The tuning file, and the settings from it that are in force. docs/tuning.md gives the format.

Nothing is read until the first program is planned.
"""

import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from weakref import WeakValueDictionary

from . import cpu
from .lazy import importing

Value = int | str
Settings = Mapping[str, Mapping[str, Value]]  # key -> knob -> value

FORMAT_VERSION = 1
MOST_BYTES = 32 << 20
# Before ukern had these ISAs, it stored the entries of their CPUs under the ISA below.
LATER_ISAS = ("avxvnni", "avx512bf16", "neoni8mm")

# Caches of programs, by id. They are emptied when the settings change.
followers: WeakValueDictionary[int, dict[Any, Any]] = WeakValueDictionary()

_loaded: Settings | None = None
_trial: ContextVar[Settings | None] = ContextVar("ukern_settings", default=None)


class NewerFormat(ValueError):
    """The file may be sound, but this release cannot tell."""


def path() -> str:
    if chosen := os.environ.get("UKERN_PROFILE"):
        return os.path.expanduser(chosen)
    with importing():
        from platformdirs import user_config_dir

        return os.path.join(user_config_dir("ukern"), "tuning.json")


def cpu_key() -> str:
    """Names this CPU and its highest ISA in use, so that a capped process has entries of its own."""
    return f"{cpu.name()} {cpu.in_use()[-1]}"


def followed_key(cpus: Mapping[str, object]) -> str:
    """Whose entries are in force: this CPU's, or until it has some, those from before its ISA."""
    earlier = f"{cpu.name()} {next(i for i in cpu.in_use()[::-1] if i not in LATER_ISAS)}"
    return cpu_key() if cpu_key() in cpus else earlier


def read(file: str) -> dict[str, Any]:
    """The whole document; an empty one if there is none. Raises ValueError if it is malformed."""
    data = b""
    if os.path.isfile(file):
        with open(file, "rb") as stream:
            data = stream.read(MOST_BYTES + 1)
    elif os.path.exists(file) and file != os.devnull:
        raise ValueError("it is not a regular file")
    if len(data) > MOST_BYTES:
        raise ValueError(f"it is larger than {MOST_BYTES >> 20} MiB")
    if not data.strip():
        return {"version": FORMAT_VERSION, "cpus": {}}
    with importing():
        import json

    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not JSON: {error}") from None
    if not isinstance(document, dict) or type(document.get("version")) not in (int, float):
        raise ValueError('it needs a number as its "version"')
    if document["version"] > FORMAT_VERSION:
        raise NewerFormat(f"it has version {document['version']}, from a later release of ukern")
    cpus = document.get("cpus")
    if not isinstance(cpus, dict) or not isinstance(own := cpus.get(followed_key(cpus), {}), dict):
        raise ValueError('its "cpus" must map each CPU to an object')
    for key, knobs in own.items():
        if not isinstance(knobs, dict):
            raise ValueError(f"the entry {key!r} must be an object that maps knobs to values")
    return document


def in_force() -> Settings:
    """What planners choose by: the file's entries for this CPU, unless a tuner is trying others."""
    global _loaded
    if (trial := _trial.get()) is not None:
        return trial
    if (settings := _loaded) is None:
        settings = {}
        try:
            cpus = read(path())["cpus"]
            settings = cpus.get(followed_key(cpus), {})
        except (ImportError, RuntimeError):
            pass  # without platformdirs or a home folder there is no default file
        except (OSError, ValueError) as error:
            warnings.warn(f"ukern is passing over the tuning file {path()}: {error}", stacklevel=2)
        finally:
            _loaded = settings
    return settings


def _forget_programs() -> None:
    for reference in followers.valuerefs():
        if programs := reference():
            programs.clear()


def reload() -> None:
    """Makes later calls follow the file as it is now."""
    global _loaded
    _loaded = None
    _forget_programs()


@contextmanager
def trying(settings: Settings) -> Iterator[None]:
    """Puts other settings in force for this thread, as for packing weights in another layout."""
    token = _trial.set(settings)
    try:
        yield
    finally:
        _trial.reset(token)
        _forget_programs()
