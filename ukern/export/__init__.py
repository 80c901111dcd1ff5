"""Hands the library over as C: a planned call or a model as one function, or variants as a kit.

The hand-written C, and the frames of the files that are filled in, are in c/.
"""

import os
import sys
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from ..core.lazy import importing

if TYPE_CHECKING:
    from ..plans import Plan


def export(plan: "Plan", folder: str | os.PathLike[str], *, name: str = "model") -> None:
    """Writes the planned call as a C function, `<name>_run`, for this CPU and one thread.

    Its arrays become parameters, which are dense and in C order. Packed weights and quants are built in.
    """
    with importing():
        from .function import of_plan
        from .library import write_library

    write_library(of_plan(plan), Path(folder).expanduser(), name)


class _Callable(ModuleType):
    """`ukern.export` names both this package and its function."""

    __call__ = staticmethod(export)


sys.modules[__name__].__class__ = _Callable
