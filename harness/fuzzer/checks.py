"""One random case of a variant or an operator, checked. The tests and the fuzzer both run these."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any
from unittest.mock import patch

import numpy as np

from ukern import Plan
from ukern.core import builder, kernels
from ukern.core.arrays import address
from ukern.core.choices import Chooser
from ukern.core.program import Program
from ukern.core.tuning import Settings, Value

from .. import families
from ..draws import Draw
from ..trial import Mismatch, Trial

# Is told each fact about a case before the case runs, since a crash would leave no word.
Note = Callable[[str], None]


def spelled(value: Any) -> str:
    if isinstance(value, np.ndarray):
        place = f"strides {value.strides} at {address(value) % 64} past a line"
        return f"<{value.dtype.str} {value.shape} {place}>"
    return " ".join(repr(value).split())[:200]


def note_call(trial: Trial, note: Note) -> None:
    arguments = [*map(spelled, trial.args)]
    arguments += (f"{name}={spelled(value)}" for name, value in trial.kwargs.items())
    name = getattr(trial.operator, "__name__", None) or spelled(trial.operator)
    note(f"{name}({', '.join(arguments)})")


def drawn_settings(d: Draw, program: Program) -> Settings:
    """Any that a tuning file could hold. Small blocks take a small case through every loop."""
    settings: dict[str, dict[str, Value]] = {}
    if d.flag():
        for decision in program.decisions:
            knobs = settings.setdefault(decision.key, {})
            if decision.knob not in knobs and d.flag():
                knobs[decision.knob] = d.choice(decision.values)
    return settings


def _check_plan(d: Draw, trial: Trial, kernel: str | None, note: Note) -> None:
    threads, eager = d.integer(1, 3), d.flag()
    note(f"threads={threads}{', however small the job' * eager}")
    with patch.object(builder, "THREAD_THRESHOLDS", (1,)) if eager else nullcontext():
        plan = trial.plan(kernel, threads)
        if kernel and kernel not in plan.kernels:
            raise Mismatch(f"the call that was drawn for {kernel} does not run it")
        if settings := drawn_settings(d, plan.program):
            note(f"tuned as {settings}")
            plan = Plan(plan.request, Chooser(settings, plan.forced))
    note(f"on {', '.join(plan.kernels)}")
    d.verify(trial, plan)

    result, request = plan.outputs[0], plan.request
    if plan.program.threads > 1 and not any(np.may_share_memory(result, a) for a in request.inputs):
        bits = result.tobytes()
        alone = Plan(request._replace(threads=1), Chooser(settings or None, plan.forced))
        alone()
        if alone.outputs[0].tobytes() != bits:
            raise Mismatch(f"{threads} threads give other bits than one")


def check_variant(name: str, d: Draw, note: Note) -> None:
    trial = families.family(kernels.named(name).family).draw(d, kernels.named(name))
    note_call(trial, note)
    _check_plan(d, trial, name, note)


def check_operator(family: str, d: Draw, note: Note) -> None:
    trial = families.family(family).draw_call(d)
    note_call(trial, note)
    if d.integer(0, 3) < 3:
        _check_plan(d, trial, None, note)
        return
    threads = d.integer(1, 3)
    note(f"threads={threads}, without a plan")
    note(f"on {', '.join(trial.plan(None, threads).kernels)}")
    d.check(trial, lambda: trial.call(threads))
