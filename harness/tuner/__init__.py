"""Finds better answers to the planners' decisions, and keeps them in the tuning file.

It knows no family: whatever a planner asks its Chooser is tuned.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ukern import Plan

if TYPE_CHECKING:
    from .outcome import Outcome

DEFAULT_BUDGET = 100.0  # seconds


def tune(plans: Plan | Iterable[Plan], budget: float = DEFAULT_BUDGET) -> "Outcome":
    """Tunes for the shapes, layouts and thread counts of these plans, within `budget` seconds.

    Their arrays are left alone. The plans, later calls and later processes all follow what was
    found. Printing the result gives the table of before and after.
    """
    from .search import search
    from .subjects import of_plan

    given = list(plans) if isinstance(plans, Iterable) else [plans]
    for plan in given:
        if not isinstance(plan, Plan):
            raise TypeError(f"plans must come from ukern.plan, not be {type(plan).__name__}")
    try:
        return search([of_plan(plan) for plan in given], budget)
    finally:
        for plan in given:
            plan.replan()
