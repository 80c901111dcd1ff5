"""The limits: what counts as work, and how probed rates turn it into seconds."""

import numpy as np
import pytest

import ukern
from ukern import limits
from ukern._native import ffi
from ukern.core import cpu, kernels
from ukern.core.arrays import UINT8, address, aligned_empty
from ukern.core.program import Work
from ukern.harness.families import family
from ukern.harness.operators.convolutions.cases import Layer, timed
from ukern.harness.operators.convolutions.references import taps
from ukern.steps.window import Window

K, M = 1 << 10, 1 << 20
ELEMENTWISE = (
    "activation",
    "arithmetic",
    "convert",
    "lookup",
    "pool",
    "qadd",
    "qmul",
    "quantise",
    "softmax",
)


@pytest.fixture
def machine(monkeypatch):
    """Each level is half as fast as the one before, and reading is half as fast as a mix."""
    monkeypatch.setattr(cpu, "caches", lambda: cpu.Caches(32 * K, 480 * K, 8 * M))
    speeds = dict(zip([level.probed for level in limits._levels(1)], (16, 8, 4, 2), strict=True))
    monkeypatch.setattr(limits, "_known", {})
    monkeypatch.setattr(limits, "_probe_bytes", lambda n: (speeds[n] / 2, speeds[n]))
    monkeypatch.setattr(limits, "_probe_arithmetic", lambda name: ({"div": 1}.get(name, 10),))


@pytest.mark.parametrize(
    ("work", "threads", "seconds"),
    [
        (Work(), 1, 0),
        (Work(32 * K), 1, 32 * K / 16),
        (Work(32 * K, read=32 * K), 1, 32 * K / 8),
        (Work(33 * K), 1, 33 * K / 16),  # most of it stays in L1
        (Work(256 * K), 1, 224 * K / 8),
        (Work(100 * M), 1, 91.5 * M / 2),
        (Work(100 * M, tiles=6400), 1, 100 * M / 16),  # each tile fits L1
        (Work(1 * M), 2, (M - 64 * K) / 8 / 2),  # each half fits an L2
        (Work(16, 50), 1, 5),
        (Work(16, 0, operations=(("alu", 50), ("div", 7))), 1, 7),
    ],
)
def test_the_limit_is_the_longest_of_what_cannot_be_avoided(machine, work, threads, seconds):
    assert limits.seconds(work, threads) == pytest.approx(seconds)


def test_a_probe_in_a_noisy_moment_is_overruled_by_a_later_one(machine, monkeypatch):
    rates, clock = iter([5, 10, 7]), iter([0, 1, 50, 200, 201, 400, 401])
    monkeypatch.setattr(limits, "_probe_arithmetic", lambda _: (next(rates),))
    monkeypatch.setattr(limits, "perf_counter", lambda: next(clock))
    assert [limits.peak("f32") for _ in range(4)] == [5, 5, 10, 10]


@pytest.mark.parametrize(
    "probe",
    [k for k in kernels.family("probe") if k.supported and k.type == "x8"],
    ids=lambda k: k.name,
)
def test_a_probe_moves_every_byte_that_it_is_credited_with(probe):
    def run(data):
        sink, copy = ffi.new("char[64]"), aligned_empty(data.shape, UINT8)
        copy[:] = data
        probe.function(3, ffi.cast("void *", address(copy)), sink)
        return ffi.buffer(sink)[:], copy

    size = 3 * probe.rows * probe.columns
    data = np.full(size + 64, 0x5A, UINT8)
    sink, after = run(data)
    assert (after[size:] == data[size:]).all()
    for at in range(0, size, 4):
        other = data.copy()
        other[at] ^= 0xFF
        other_sink, other_after = run(other)
        assert other_sink != sink or other_after[at] == after[at]  # read, or else overwritten


@pytest.mark.parametrize(
    "window",
    [
        Window((3, 3), padding=(1, 1, 1, 1)),
        Window((7, 5), (2, 3), (1, 2), (3, 9, 0, 4)),
        Window((2, 2), (3, 3)),
        Window((12, 1), padding=(2, 0, 2, 0)),
    ],
)
def test_padding_is_no_work(window):
    inside = sum(pixels.sum() for _, _, pixels in taps(np.ones((2, 9, 8, 1)), window))
    assert window.work((2, 9, 8, 3), 5, 4, 3).multiply_adds == inside * 5 * 3


def test_what_a_stride_steps_over_is_not_read():
    work = timed(Layer(8, 16, 10, 1, 2), "NHWC").work
    assert (work.read, work.bytes - work.read) == (4 * (25 * 8 + 8 * 16), 4 * 25 * 16)


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_elementwise_kernels_have_arithmetic_in_the_benchmark_and_in_a_profile(name):
    kinds = {(k.type, k.strategy): k for k in kernels.family(name) if k.supported}
    assert kinds
    for kernel in kinds.values():
        trial = family(name).cases(kernel)[0].build()
        steps = trial.plan(kernel.name).program.steps
        assert trial.work.operations and [s.work.operations for s in steps] == [
            trial.work.operations
        ]


def test_a_broadcast_operand_counts_once():
    a, q = np.zeros((40, 1024), "u1"), ukern.Quant(1, 0)
    (step,) = ukern.plan(ukern.qadd, a, a[0].copy(), q, q, q, threads=1).program.steps
    assert step.work.bytes == 2 * a.nbytes + 1024


def test_the_layers_of_a_tiled_chain_stay_in_the_caches():
    steps = family("network").timed("mobilenet_v1").plan().program.steps
    tiled = [(step, part) for step in steps if step.driver == "tiles" for part in step.parts]
    assert tiled and all(part.work.tiles >= step.tasks for step, part in tiled)


def test_a_short_last_chunk_of_a_batch_counts_as_short(monkeypatch, with_caches):
    with_caches(l2=300 * K)
    monkeypatch.setattr(limits, "seconds", lambda work, threads: work.multiply_adds)
    trial = family("network").timed("mobilenet_v1", width=0.25, resolution=64, batch=7)
    plan = trial.plan()
    assert [(step.driver, step.tasks) for step in plan.program.steps] == [("chunks", 2)]
    assert plan.profile().layers[-1].limit == pytest.approx(7 * 256 * 1000)
