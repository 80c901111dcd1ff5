"""The steps that templates are written in. Each module here that has `STEPS` is one topic."""

import importlib
import pkgutil
from functools import cache

from .step import Step


@cache
def topics() -> dict[str, list[Step]]:
    """By title, which is the module's docstring."""
    names = sorted(module.name for module in pkgutil.iter_modules(__path__))
    modules = (importlib.import_module(f"{__name__}.{name}") for name in names)
    return {str(m.__doc__).rstrip("."): m.STEPS for m in modules if hasattr(m, "STEPS")}


def steps() -> list[Step]:
    return [step for topic in topics().values() for step in topic]
