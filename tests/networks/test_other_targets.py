"""A network is packed and planned for a machine that is not this one."""

import os
import sys

import numpy as np
import pytest

from ukern.calls import Request
from ukern.core import cpu, target, threads, tuning
from ukern.core.choices import Chooser
from ukern.core.cpu import Caches
from ukern.core.target import Target
from ukern.harness.operators.networks.architectures import built_in
from ukern.harness.operators.networks.sketch import as_graph
from ukern.networks.bounds import DEFAULT_MAX_BYTES
from ukern.networks.compiler import Network, compile_call
from ukern.networks.passes import optimise
from ukern.networks.passes.packing import pack_weights

GLOBALS = (
    cpu.caches, cpu.in_use, cpu.name, cpu.read_text, target.host, tuning.in_force,
    threads.planned_threads, threads.run_time_caps, os.cpu_count, os.sched_getaffinity,
)  # fmt: skip
ARM = "scalar", "neon", "neondot"
AVX512 = "scalar", "sse41", "avx2", "avx512", "avx512vnni"


def trap_globals(patch):
    """Under every name that the library has for them."""

    def trap(*_):
        raise AssertionError("the planner asked about this machine")

    modules = [module for name, module in sys.modules.items() if name.startswith("ukern")]
    for module in os, *modules:
        for name, value in list(vars(module).items()):
            if any(value is function for function in GLOBALS):
                patch.setattr(module, name, trap)


def planned(graph, machine, monkeypatch):
    network = Network(
        pack_weights(graph, machine), 0, DEFAULT_MAX_BYTES
    )  # this CPU moves the bytes
    x = np.empty((1, 3, 224, 224), np.float32)
    request = Request(compile_call, (network, False), (x,), None, None)
    with monkeypatch.context() as patch:
        trap_globals(patch)
        with pytest.raises(AssertionError, match="this machine"):
            Chooser()
        return request.program(Chooser(target=machine))


@pytest.mark.parametrize("int8", [False, True])
@pytest.mark.parametrize("isas", [ARM, AVX512], ids=["arm", "avx512"])
def test_mobilenet_v2_is_planned_from_the_target_alone(monkeypatch, isas, int8):
    graph = optimise(as_graph(built_in("mobilenet_v2", int8)))
    machines = (Target.named(isas, Caches(32 << 10, l2, 32 << 20), 3) for l2 in (1 << 17, 1 << 24))
    small, large = (planned(graph, machine, monkeypatch) for machine in machines)
    for program in small, large:
        used = {kernel.isa for step in program.steps for kernel in step.kernels}
        assert used <= set(isas) and isas[-1 if int8 else -2] in used
        assert max(step.threads for step in program.steps) == 3
    assert [step.tasks for step in small.steps] != [step.tasks for step in large.steps]
