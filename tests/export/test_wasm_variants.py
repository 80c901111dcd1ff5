"""The property tests of every wasm variant, and of every operator on those, under Node."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given, note, settings
from hypothesis import strategies as st
from wasm_machine import Machine

from ukern import calls, series
from ukern._native import ffi
from ukern.calls import Deferred, raise_for
from ukern.core import choices, kernels
from ukern.core.choices import Chooser
from ukern.core.target import host
from ukern.export.targets import target_of
from ukern.harness import families
from ukern.harness.draws import Draw
from ukern.harness.fuzzer.checks import drawn_settings, note_call

VARIANTS = [name for name, kernel in kernels.variants().items() if kernel.isa == "wasm"]
EFFORT = settings().max_examples / 100
SPREAD = st.randoms(use_true_random=True)


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    """Meanwhile everything is planned and packed for WebAssembly, but this CPU moves the weights."""
    wasm, made = target_of(["wasm"]), Machine(tmp_path_factory.mktemp("wasm"))
    find = kernels.function
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(choices, "host", lambda: wasm)
        for module in calls, series:
            patch.setattr(module, "Chooser", partial(Chooser, target=host()))
        # Some references ask a plan for its kernels, and never run it.
        patch.setattr(
            kernels, "function", lambda name: ffi.NULL if "__wasm" in name else find(name)
        )
        yield made
    made.stop()


def check(machine, d, trial, kernel=None, note=note):
    note_call(trial, note)
    request = trial.operator(*trial.args, **trial.kwargs, threads=Deferred(1))
    out = request.out
    overlaps = out is not None and any(np.may_share_memory(out, x) for x in request.inputs)
    program = request.program(Chooser(forced=kernel), overlaps=overlaps)
    assert not kernel or kernel.name in program.kernels
    if tuned := drawn_settings(d, program):
        note(f"tuned as {tuned}")
        program = request.program(Chooser(tuned, kernel), overlaps=overlaps)
    note(f"on {program.kernels}")
    made = [np.empty(v.shape, v.dtype) for v in program.interface.outputs if out is None]

    def run():
        raise_for(machine.run(program, [*request.arrays, *made]), program)
        return made[0] if made else out

    d.check(trial, run)


@pytest.mark.parametrize("name", VARIANTS)
def test_variant_matches_its_reference(machine, name):
    @settings(max_examples=round(12 * EFFORT))
    @given(SPREAD)
    def matches(random):
        d, kernel = Draw(random.randint), kernels.variants()[name]
        check(machine, d, families.family(kernel.family).draw(d, kernel), kernel)

    matches()


@pytest.mark.parametrize("family", families.defining("draw_call"))
def test_operator_matches_its_reference_in_any_layout(machine, family):
    @settings(max_examples=round(150 * EFFORT))
    @given(SPREAD)
    def matches(random):
        d = Draw(random.randint)
        check(machine, d, families.family(family).draw_call(d))

    matches()


def within_an_ulp(reference):
    expected, _ = reference()
    return expected, np.abs(np.spacing(expected))


@pytest.mark.parametrize("family", ["activation", "binary", "cast"])
def test_kernels_of_plain_c_find_their_functions_in_javascript(machine, family):
    for kernel in (kernel for kernel in kernels.family(family) if kernel.isa == "scalar"):
        for d in map(Draw.seeded, range(3)):
            trial = families.family(family).draw(d, kernel)
            if (kernel.type, kernel.strategy) == ("f64", "pow"):  # an engine's may be an ulp off
                trial = replace(trial, reference=partial(within_an_ulp, trial.reference))
            check(machine, d, trial, kernel, lambda _: None)
