"""Einsum of inputs that all vary. The fuzzer draws it with constants."""

import numpy as np
import pytest
from small_models import assert_close, floats

import ukern
from ukern.harness.operators.networks.writing import Writer
from ukern.networks.tensors import Port


def run(equation, shapes):
    w, inputs = Writer(), [floats(*shape, seed=i) for i, shape in enumerate(shapes)]
    ports = [Port(f"x{i}", None, x.dtype) for i, x in enumerate(inputs)]
    y = w("Einsum", *[port.name for port in ports], equation=equation)
    return ukern.load(w.model(ports, [Port(y, None, ports[0].dtype)]))(*inputs), inputs


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd, bhkd -> bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("ibnd,jbnd->bnij", [(4, 2, 3, 5), (6, 2, 3, 5)]),
        ("...ij,...jk", [(2, 1, 3, 4), (5, 4, 6)]),
        ("i...,...i->...", [(3, 2), (4, 1, 3)]),
        ("i,i", [(5,), (5,)]),
        ("a,B", [(2,), (3,)]),
        ("...ii->...i", [(2, 3, 3)]),
        ("iji->", [(3, 2, 3)]),
        ("ij,jk,kl->li", [(2, 3), (3, 4), (4, 5)]),
        ("ij,jk", [(2, 0), (0, 3)]),
    ],
)
def test_it_gives_numpys_answer(equation, shapes):
    y, inputs = run(equation, shapes)
    assert_close(y, np.asarray(np.einsum(equation, *inputs)))


@pytest.mark.parametrize(
    ("equation", "shapes", "words"),
    [
        ("ij,jk", [(2, 3)], "not an equation"),
        ("ij->ii", [(2, 2)], "repeats a letter"),
        ("ij->j", [(2, 3, 4)], "does not fit rank 3"),
        ("ii", [(2, 3)], "differ in length"),
        ("ijk,jk", [(2, 3, 4), (4, 3)], "differ in length"),
        ("...i->i", [(2, 3)], "ellipsis"),
    ],
)
def test_an_equation_that_does_not_fit_is_refused(equation, shapes, words):
    with pytest.raises(ValueError, match=words):
        run(equation, shapes)
