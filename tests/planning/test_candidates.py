"""A tile that is added as a candidate changes no plan, until the tuner finds it faster."""

from dataclasses import replace

import pytest

from ukern.core import kernels
from ukern.core.choices import Chooser
from ukern.core.target import host
from ukern.harness import families
from ukern.harness.draws import Draw

pytestmark = pytest.mark.host

FAMILY = kernels.family


def with_more_tiles(default):
    """A table in which each tile has taller, wider and shorter rivals, on both sides of it."""

    def rivals(k):
        for rows, columns in (k.rows + 1, 1), (k.rows * 2, 2), (max(k.rows - 1, 1), 3), (14, 1):
            columns *= k.columns
            name = f"{k.name}_{rows}x{columns}"
            yield k._replace(name=name, rows=rows, columns=columns, default=default)

    def family(name):
        added = [rival for kernel in FAMILY(name) for rival in rivals(kernel)]
        return (*added[::2], *FAMILY(name), *added[1::2])

    return family


def choices(request, monkeypatch, family):
    with monkeypatch.context() as patch:
        patch.setattr(kernels, "family", family)
        chooser = Chooser(target=replace(host()))  # a target remembers the table
        steps = request.program(chooser).steps
    decisions = [(d.key, d.knob, d.value) for d in chooser.decisions]
    return decisions, [[kernel.name for kernel in step.kernels] for step in steps]


def requests(operator):
    draw_call = families.defining("draw_call")[operator]
    trials = (draw_call(Draw.seeded(seed)) for seed in range(60))
    return [trial.plan().request for trial in trials]


@pytest.mark.parametrize("operator", families.defining("draw_call"))
def test_candidates_change_no_plan(operator, monkeypatch):
    more = with_more_tiles(default=False)
    for request in requests(operator):
        assert choices(request, monkeypatch, more) == choices(request, monkeypatch, FAMILY)


def test_the_same_tiles_as_defaults_would(monkeypatch):
    drawn = requests("gemm")
    more = with_more_tiles(default=True)
    assert any(choices(r, monkeypatch, more) != choices(r, monkeypatch, FAMILY) for r in drawn)
