"""One module per kernel family, found by its name. Each defines

    draw(d, kernel) -> Trial        a random call that the variant can serve
    cases(kernel) -> list[Case]     what to time the variant on; variants race where names are equal

and, if a public operator stands on the family,

    draw_call(d) -> Trial           a random call of the operator, with any layout
    standard() -> list[Case]        the operator's standard cases
    sweep(d) -> Case                a realistic case of any size, for `ukern bench --sweep`
"""

import importlib
import pkgutil
from collections.abc import Callable
from typing import Any


def family(name: str) -> Any:
    return importlib.import_module(f"{__name__}.{name}")


def defining(function: str) -> dict[str, Callable[..., Any]]:
    """That function of every family that has it, by family."""
    modules = {module.name: family(module.name) for module in pkgutil.iter_modules(__path__)}
    return {name: getattr(m, function) for name, m in modules.items() if hasattr(m, function)}
