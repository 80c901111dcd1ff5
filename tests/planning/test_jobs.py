"""A program is plain data, which can be planned for any target and linked later."""

import ast
import graphlib
import pickle
from dataclasses import replace
from importlib.util import resolve_name
from pathlib import Path

import numpy as np
import pytest
from calls import every_call
from numpy.lib.array_utils import byte_bounds

import ukern
from ukern import _native
from ukern.core.choices import Chooser
from ukern.core.costs import ARM_COSTS, ZEN_5_COSTS, Costs, costs_of
from ukern.core.cpu import Caches, in_use
from ukern.core.linking import link
from ukern.core.target import Target, host
from ukern.harness.operators import network


def leaves(value):
    if isinstance(value, dict):
        assert all(type(name) is str for name in value)
        value = list(value.values())
    return (
        [x for item in value for x in leaves(item)] if isinstance(value, list | tuple) else [value]
    )


def moved(constant):
    """A copy with the same strides."""
    low, high = byte_bounds(constant)
    memory = np.empty(high - low, np.uint8)
    copy = np.ndarray(constant.shape, constant.dtype, memory, 0, constant.strides)
    copy[...] = constant
    return copy


def check_plain(plan):
    """Jobs that were copied, with constants that lie elsewhere, give the same result."""
    program, request = plan.program, plan.request
    jobs = [step.job for step in program.steps]
    assert {type(leaf) for leaf in leaves(jobs)} <= {int, bool, float, str, bytes}
    copies = pickle.loads(pickle.dumps(jobs))
    steps = [step._replace(job=job) for step, job in zip(program.steps, copies, strict=True)]
    constants = [moved(constant) for constant in program.constants]
    linked = link(program._replace(steps=steps, constants=constants))
    assert np.array_equal(_native.run_call(linked.handle, request.inputs, False), plan())


@every_call
def test_an_operators_jobs_are_plain_data(call):
    check_plain(call.plan(call.matrix(70, 90)))


@pytest.mark.parametrize("quantised", [False, True])
@pytest.mark.parametrize("batch", [1, 9])
def test_so_are_a_networks(quantised, batch, with_caches):
    with_caches(l2=16 << 10)
    trial = network.timed("mobilenet_v3_small", quantised, 0.5, 64, batch)
    plan = ukern.plan(trial.operator, *trial.args)
    assert {"tiles", "chunks"} & {step.driver for step in plan.program.steps}
    check_plain(plan)


@every_call
def test_a_program_for_another_cpu_is_never_run_here(call):
    isa = "sse41" if "neon" in in_use() else "neon"
    request = call.plan(call.matrix(64, 64)).request
    if call.operator is ukern.qmatmul:  # its weights are packed for this CPU
        request = ukern.plan(ukern.qmatmul, *[call.matrix(64, 64)] * 2).request
    program = request.program(Chooser(target=Target.named(["scalar", isa], Caches())))
    assert all(f"__{isa}" in name for name in program.kernels)
    with pytest.raises(ValueError, match=f"needs {isa}"):
        link(program)


@pytest.mark.parametrize(
    ("isa", "dtype", "centres", "packs"),
    [
        ("neondot", "u1", True, False),
        ("neondot", "i1", False, False),
        ("neoni8mm", "u1", False, False),
        ("neoni8mm", "i1", False, True),
    ],
)
def test_a_changes_its_sign_only_where_the_instruction_needs_that(isa, dtype, centres, packs):
    request = ukern.plan(ukern.qmatmul, np.ones((96, 64), dtype), np.ones((64, 96), "i1")).request
    target = Target.named(["scalar", "neon", "neondot", isa], Caches())
    *_, step = request.program(Chooser(target=target)).steps
    fields = step.job.fields
    assert f"gemm_6x16__{isa}" in fields["parts"][0]["kernel"]
    assert ("centred_stride" in fields, "moves" in fields["a"]) == (centres, packs)


def test_an_architecture_has_its_own_costs():
    costs = [Target.named(["scalar", isa], Caches()).costs for isa in ("avx2", "neon")]
    assert costs == [Costs(), ARM_COSTS] and Costs() != ARM_COSTS


@pytest.mark.parametrize(
    ("name", "isa", "costs"),
    [
        ("AMD EPYC (family 26, model 2)", "avx512", ZEN_5_COSTS),
        ("AMD EPYC (family 26, model 2)", "avx2", Costs()),
        ("AMD EPYC (family 25, model 17)", "avx512", Costs(splits_vectors=True)),
        ("Intel(R) Xeon(R) (family 6, model 26)", "avx512", Costs(pair_dot_gains=False)),
    ],
)
def test_a_generation_has_its_own_costs(name, isa, costs):
    assert costs_of(Target.named(["scalar", isa], Caches()).isas, name) == costs


def test_the_targets_costs_decide():
    request = ukern.plan(ukern.transpose, np.ones((1024, 1024), "f4")).request
    eager = replace(host(), threads=4)
    idle = replace(eager, costs=eager.costs._replace(copied_bytes_per_ns=1e6))
    assert [request.program(Chooser(target=t)).threads > 1 for t in (eager, idle)] == [True, False]


def test_no_modules_import_each_other():
    """Imports inside functions and those for type checkers count too."""
    root = Path(ukern.__file__).resolve().parent  # other builds are staged as links
    files = [*root.rglob("*.py"), *(root / "harness").rglob("*.py")]
    names = {".".join(p.relative_to(root.parent).with_suffix("").parts): p for p in files}
    names = {name.removesuffix(".__init__"): path for name, path in names.items()}
    needs = {}
    for name, path in names.items():
        package = name if path.stem == "__init__" else name.rpartition(".")[0]
        nodes = (n for n in ast.walk(ast.parse(path.read_text())) if isinstance(n, ast.ImportFrom))
        homes = [(resolve_name("." * n.level + (n.module or ""), package), n.names) for n in nodes]
        wanted = {
            f"{home}.{a.name}" if f"{home}.{a.name}" in names else home
            for home, all in homes
            for a in all
        }
        needs[name] = wanted & names.keys()
    needs["ukern"] = set()  # it imports each public name on first use
    assert len(list(graphlib.TopologicalSorter(needs).static_order())) > 150
