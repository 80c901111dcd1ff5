"""One module per kernel family, found by its name. Each defines

    draw(d, kernel) -> Trial        a random call that the variant can serve
    cases(kernel) -> list[Case]     what to time the variant on; variants race where names are equal

and, if a public operator stands on the family,

    draw_call(d) -> Trial           a random call of the operator, with any layout
    standard() -> Iterable[Case]    the operator's standard cases
    sweep(d) -> Case                a realistic case of any size, for `ukern bench --sweep`

An operator that stands on several families has those three in a module of ../operators/.
"""

import importlib
import pkgutil
from collections.abc import Callable
from functools import cache
from typing import Any

from .. import operators


@cache
def _homes() -> dict[str, str]:
    packages = (__name__, __path__), (operators.__name__, operators.__path__)
    found = ((m, package) for package, path in packages for m in pkgutil.iter_modules(path))
    return dict(sorted((m.name, package) for m, package in found if not m.ispkg))


def family(name: str) -> Any:
    return importlib.import_module(f"{_homes().get(name, __name__)}.{name}")


def defining(function: str) -> dict[str, Callable[..., Any]]:
    """That function of every family that has it, by family."""
    modules = {name: family(name) for name in _homes()}
    return {name: getattr(m, function) for name, m in modules.items() if hasattr(m, function)}
