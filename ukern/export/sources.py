"""The C that an installation holds: the generated kernels, the runtime, and the files in c/."""

import re
from collections.abc import Container
from functools import cache
from pathlib import Path
from string import Template

from ..core.kernels import Kernel

OWN = Path(__file__).resolve().parent / "c"
# The wheel carries the generated C and the runtime in one folder; a checkout has them at its top.
_WHEEL, _CHECKOUT = OWN.parent / "kernels", OWN.parents[2]
INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)


@cache
def _paths() -> dict[str, Path]:
    roots = [_WHEEL] if _WHEEL.is_dir() else [_CHECKOUT / "generated/src", _CHECKOUT / "runtime"]
    return {path.name: path for root in (*roots, OWN) for path in root.rglob("*.[ch]")}


def known_names() -> Container[str]:
    return _paths().keys()


def read(name: str) -> str:
    if name not in _paths():
        raise FileNotFoundError(f"this installation lacks {name}; in a checkout, run `make`")
    return _paths()[name].read_text(encoding="utf-8")


def filled(frame: str, /, **texts: object) -> str:
    """A file of c/, with the `$name`s that are given replaced. A Makefile's own variables stay."""
    return Template((OWN / f"{frame}.in").read_text(encoding="utf-8")).safe_substitute(texts)


def with_includes(files: dict[str, str]) -> dict[str, str]:
    """Adds the headers that the files include, and the sources of those headers."""
    files, unread = dict(files), list(files)
    while unread:
        for header in INCLUDE.findall(files[unread.pop()]):
            source = header.removesuffix(".h") + ".c"
            for name in sorted({header, *({source} & _paths().keys())} - files.keys()):
                files[name] = read(name)
                unread.append(name)
    return files


def variant_files(k: Kernel) -> dict[str, str]:
    """Its source, and all that this includes."""
    return with_includes({f"{k.name}.c": read(f"{k.name}.c")})


def template_of(k: Kernel) -> str:
    """As the banner of its source names it."""
    return read(f"{k.name}.c").partition("templates/")[2].partition(".")[0]


def unit_of(k: Kernel) -> str:
    """Variants of one unit are compiled together, since parsing the intrinsics costs more than a kernel."""
    return f"{template_of(k)}_{k.isa}"


@cache
def driver_header(driver: str) -> str:
    headers = (name for name, path in _paths().items() if path.parent.name == "drivers")
    return next(h for h in headers if h.endswith(".h") and f" uk_drive_{driver}(" in read(h))
