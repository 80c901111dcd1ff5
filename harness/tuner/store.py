"""Writes the tuning file, so that no reader sees half of it and no other entry is lost."""

import fcntl
import itertools
import json
import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ukern.core import tuning
from ukern.core.files import write
from ukern.core.tuning import Settings, Value

Changes = Mapping[tuple[str, str], Value | None]  # by key and knob; None restores the default


def changed(settings: Settings, changes: Changes) -> dict[str, dict[str, Value]]:
    result = {key: dict(knobs) for key, knobs in settings.items()}
    for (key, knob), value in changes.items():
        knobs = result.setdefault(key, {})
        if value is not None:
            knobs[knob] = value
            continue
        knobs.pop(knob, None)
        if not knobs:
            del result[key]
    return result


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Makes the tuners of machines that share a file take turns."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # some network file systems cannot lock a folder
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _document(file: Path) -> dict[str, Any]:
    """What the file holds. A malformed one is moved aside, since it may hold someone's work."""
    try:
        return tuning.read(str(file))
    except tuning.NewerFormat as error:
        raise ValueError(f"cannot add to {file}: {error}; set UKERN_PROFILE to another") from None
    except ValueError as error:
        names = (Path(f"{file}.bad{n or ''}") for n in itertools.count())
        aside = file.rename(next(name for name in names if not name.exists()))
        warnings.warn(f"the tuning file {file} is now {aside}, because {error}", stacklevel=2)
        return tuning.read(str(file))


def save(changes: Changes) -> None:
    """Applies the changes to this CPU's entries, and puts the file in force."""
    file = Path(tuning.path()).resolve()
    if file.exists() and not file.is_file():
        raise ValueError(f"UKERN_PROFILE must name a regular file, which {file} is not")
    file.parent.mkdir(parents=True, exist_ok=True)
    with _locked(file.parent):
        document = _document(file)
        cpus = document["cpus"]
        own = changed(cpus.get(tuning.followed_key(cpus), {}), changes)
        cpus[tuning.cpu_key()] = dict(sorted(own.items()))
        write(file, json.dumps(document, indent=2) + "\n")
    tuning.reload()
