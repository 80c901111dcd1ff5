"""Chains of layers give the same result however they are cut and tiled."""

from dataclasses import replace

import numpy as np
import pytest

from ukern import Plan, Quant
from ukern.calls import Request
from ukern.core import cpu
from ukern.core.choices import Chooser
from ukern.core.target import host
from ukern.harness.draws import Draw
from ukern.harness.families import pool
from ukern.harness.operators.convolutions import references
from ukern.harness.operators.convolutions.draws import any_window
from ukern.harness.trial import Trial
from ukern.steps import maps
from ukern.steps.chains import chain
from ukern.steps.convolutions import convolution, pack_filter
from ukern.steps.filters import Weights
from ukern.steps.fusion import fused
from ukern.steps.layers import mapping
from ukern.steps.pooling import pooling
from ukern.steps.requantising import Quants
from ukern.steps.window import Window


def conv(weights):
    filter = pack_filter(weights)
    return lambda b, image, dtype: convolution(b, filter, weights.window, image, dtype)


def average(window):
    return lambda b, image, dtype: pooling("average", window, image, dtype)


def apply(operation, other=None):
    def make(b, shape, dtype):
        view = None if other is None else b.shared(other).broadcast((len(other), *shape))
        return mapping(operation, shape, dtype)._replace(other=view)

    return make


def drawn_chain(d, x):
    """Functions that each make a layer, and their result."""
    stages = []
    for _ in range(d.integer(2, 5)):
        window, channels = any_window(d), x.shape[3]
        kind = d.choice(("dense", "pointwise", "depthwise", "grouped", "pool", "add", "gate"))
        if kind == "pointwise" or min(window.output(*x.shape[1:3])) < 2:
            window = Window()
        if kind == "pool":
            counted = tuple(d.integer(0, side) for side in window.padding)
            stages.append(average(window._replace(counted=counted)))
            x = pool.model(x, pool.Pool("average", window._replace(counted=counted)))
        elif kind in ("add", "gate"):
            other = d.array(x.shape if kind == "add" else (len(x), 1, 1, channels), "f4", 1)
            stages.append(apply(maps.binary("add" if kind == "add" else "mul", (-1, 2)), other))
            x = np.clip(x + other if kind == "add" else x * other, -1, 2)
        else:
            groups = {"depthwise": channels, "grouped": channels // 4}.get(kind, 1)
            outputs = groups * d.choice((1, 1, 2)) * 4 ** (kind == "grouped")
            outputs = d.choice((8, 24, 84, 136)) if groups == 1 else outputs
            weight = d.values((outputs, channels // groups, *window.kernel), "f4")
            weight, bias = weight / np.float32(weight[0].size ** 0.5), d.values((outputs,), "f4")
            stages.append(conv(Weights(weight, bias, groups, None, window)))
            x = references.model(x, weight, bias, groups, window)
    return stages, x


def compile_chain(b, stages, source):
    layers, image = [], source.shape[1:]
    for stage in stages:
        layers.append(stage(b, image, source.dtype))
        image = layers[-1].shape
    chain(b, fused(layers), source, b.output(b.given_out.shape, source.dtype))


@pytest.mark.parametrize("seed", range(12))
def test_cuts_and_tiles_do_not_change_the_bits(seed):
    tiled = 0
    for case in range(4):
        d = Draw.seeded(seed * 100 + case)
        axes = d.choice(((0, 1, 2, 3), (0, 3, 1, 2)))

        def image(shape, axes=axes, d=d):
            return d.array(tuple(shape[a] for a in axes), "f4", 4).transpose(np.argsort(axes))

        x = image((d.integer(1, 2), d.integer(8, 30), d.integer(8, 30), d.choice((4, 20, 48))))
        stages, expected = drawn_chain(d, x)
        out, bits = image(expected.shape), set()
        trial = Trial(chain, (x,), {"out": out}, lambda expected=expected: (expected, 1e-4))
        # A small L2 takes small images through the cuts and tiles of large ones.
        for l2, threads in (1 << 30, 1), (64 << 10, 1), (16 << 10, 3):
            chooser = Chooser(target=replace(host(), caches=cpu.Caches(l2=l2)))
            plan = Plan(Request(compile_chain, (stages,), (x,), out, threads), chooser)
            d.verify(trial, plan)
            bits.add(out.tobytes())
            tiled += any(step.driver == "tiles" for step in plan.program.steps)
        assert len(bits) == 1
    assert tiled


@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 3, 1, 2)], ids=["pixels", "planes"])
def test_a_widely_dilated_layer_takes_a_residual_and_a_clamp_inside_a_chain(axes):
    d, window = Draw.seeded(0), Window((3, 3), dilation=(9, 12), padding=(9, 12, 9, 12))
    x = d.values((2, 20, 31, 48), "f4").transpose(axes).copy().transpose(np.argsort(axes))
    weight, bias = d.values((48, 48, 3, 3), "f4") / 20, d.values((48,), "f4")
    other, out = d.values(x.shape, "f4"), np.empty_like(x)
    layer, add = conv(Weights(weight, bias, 1, None, window)), maps.binary("add", (-1, 2))
    stages = [layer, apply(add, other), layer]
    plan = Plan(Request(compile_chain, (stages,), (x,), out, 1), Chooser())
    middle = np.clip(references.model(x, weight, bias, 1, window) + other, -1, 2)
    np.testing.assert_allclose(plan(), references.model(middle, weight, bias, 1, window), atol=1e-4)
    needed = window.work(x.shape, 48, 4, 48).multiply_adds
    assert [step.work.multiply_adds for step in plan.program.steps] == [needed] * 2


def test_a_mean_of_millions_of_pixels_stays_accurate():
    x = np.broadcast_to(np.float32(0.7), (1, 1, 3_000_000, 1))
    mean = pool.pool(
        x, pool.Pool("average", Window(x.shape[1:3])), out=np.empty((1, 1, 1, 1), "f4")
    )
    assert mean.item() == pytest.approx(0.7, rel=1e-4)


@pytest.mark.parametrize("groups", [1, 72])
def test_a_table_runs_in_the_step_of_the_layer_before_it(groups):
    d = Draw.seeded(groups)
    x, weight = d.array((1, 9, 9, 72), "u1", 4), d.values((72, 72 // groups, 1, 1), "i1")
    table, quants = d.values((256,), "u1"), Quants(Quant(1, 128), Quant(1), Quant(300, 128))
    stages = [conv(Weights(weight, None, groups, quants)), apply(maps.lookup(table))]
    plan = Plan(Request(compile_chain, (stages,), (x,), np.empty_like(x), 1), Chooser())
    assert len(plan.program.steps) == 1
    np.testing.assert_array_equal(
        plan(), table[references.model(x, weight, None, groups, Window(), quants)]
    )
