"""What there is to fuzz: each supported variant, and each operator and walk under each ISA cap."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ukern.core import cpu, kernels

from .. import families
from ..draws import Draw
from ..filters import matching
from .checks import Note, check_operator, check_variant
from .walks import WALKS, check_walk


class Target(NamedTuple):
    name: str
    check: Callable[[Draw, Note], None]  # pickled, to reach a worker
    cap: str = ""  # UKERN_MAX_ISA, for an operator


def _operator_names(family: str) -> set[str]:
    """A user asks for matmul sooner than for its family, and the standard cases are named so."""
    standard = families.defining("standard").get(family)
    cases = standard() if standard else []
    return {family, *(case.name.split("/")[0] for case in cases)}


def targets(pattern: str | None = None) -> list[Target]:
    supported = [name for name, kernel in kernels.variants().items() if kernel.supported]
    found = [Target(name, partial(check_variant, name)) for name in matching(pattern, supported)]
    caps = list(cpu.in_use())
    for family in families.defining("draw_call"):
        names = _operator_names(family)
        found += (
            Target(f"{family}/{cap}", partial(check_operator, family), cap)
            for cap in caps
            if matching(pattern, [f"{name}/{cap}" for name in names])
        )
    walks = (
        Target(f"lengths/{name}/{cap}", partial(check_walk, name), cap)
        for name in WALKS
        for cap in caps
    )
    return found + [walk for walk in walks if matching(pattern, [walk.name])]
