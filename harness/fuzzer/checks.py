"""One random case of a variant or an operator, checked. The tests and the fuzzer both run these."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ukern import Plan
from ukern.core import kernels
from ukern.core.arrays import address
from ukern.core.choices import Chooser
from ukern.core.tuning import Settings, Value

from .. import families
from ..draws import Draw
from ..trial import Mismatch, Trial

# Is told each fact about a case before the case runs, since a crash would leave no word.
Note = Callable[[str], None]


def _spelled(value: Any) -> str:
    if isinstance(value, np.ndarray):
        place = f"strides {value.strides} at {address(value) % 64} past a line"
        return f"<{value.dtype.str} {value.shape} {place}>"
    return " ".join(repr(value).split())[:200]


def _note_call(trial: Trial, note: Note) -> None:
    arguments = [*map(_spelled, trial.args)]
    arguments += (f"{name}={_spelled(value)}" for name, value in trial.kwargs.items())
    name = getattr(trial.operator, "__name__", None) or _spelled(trial.operator)
    note(f"{name}({', '.join(arguments)})")


def _drawn_settings(d: Draw, plan: Plan) -> Settings:
    """Any that a tuning file could hold. Small blocks take a small case through every loop."""
    settings: dict[str, dict[str, Value]] = {}
    if d.flag():
        for decision in plan.program.decisions:
            knobs = settings.setdefault(decision.key, {})
            if decision.knob not in knobs and d.flag():
                knobs[decision.knob] = d.choice(decision.values)
    return settings


def _verify(d: Draw, trial: Trial, plan: Plan, note: Note) -> tuple[Plan, Settings]:
    if settings := _drawn_settings(d, plan):
        note(f"tuned as {settings}")
        plan = Plan(plan.request, Chooser(settings, plan.forced))
    note(f"on {', '.join(plan.kernels)}")
    d.verify(trial, plan)
    return plan, settings or Chooser().settings


def check_variant(name: str, d: Draw, note: Note) -> None:
    trial = families.family(kernels.named(name).family).draw(d, kernels.named(name))
    _note_call(trial, note)
    plan = trial.plan(name)
    if name not in plan.kernels:
        raise Mismatch(f"the call that was drawn for {name} does not run it")
    _verify(d, trial, plan, note)


def check_operator(family: str, d: Draw, note: Note) -> None:
    trial, threads = families.family(family).draw_call(d), d.integer(1, 3)
    _note_call(trial, note)
    note(f"threads={threads}")
    plan = trial.plan(threads=threads)
    if d.integer(0, 3) == 3:
        note(f"called without a plan, on {', '.join(plan.kernels)}")
        d.check(trial, lambda: trial.call(threads))
        return
    plan, settings = _verify(d, trial, plan, note)
    result = plan.outputs[0]
    if threads > 1 and not any(np.may_share_memory(result, a) for a in plan.request.inputs):
        bits, alone = result.tobytes(), Plan(plan.request._replace(threads=1), Chooser(settings))
        alone()
        if alone.outputs[0].tobytes() != bits:
            raise Mismatch(f"{threads} threads give other bits than one")
