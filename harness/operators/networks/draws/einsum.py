"""Einsum with one to three inputs, diagonals, an ellipsis, and a result that is stated or implied."""

import numpy as np

from ..drawing import Drawing, Value


def einsum(g: Drawing, x: Value) -> str | None:
    if g.w.opset < 12:
        return None
    d, sizes = g.d, {"Y": 2, "z": 3}
    term: list[str] = []
    for letter, n in zip("aBcDeFgHiJ", x.shape, strict=False):
        term.append(d.choice([letter, letter, *(c for c in term if sizes[c] == n)]))
        sizes[term[-1]] = n
    if len(term) < len(x.shape):
        return None
    if rest := d.flag():
        at = d.integer(0, len(term))
        term[at : d.integer(at, len(term))] = ["..."]
    terms, constants = ["".join(term)], []
    for _ in range(d.integer(0, 2)):
        letters = [d.choice(list(sizes)) for _ in range(d.integer(0, 2))]
        terms.append("".join(letters))
        constants.append(np.asarray(g.floats(*[sizes[c] for c in letters]) / 4))
    used = sorted(set("".join(terms)) - {"."})
    result = [c for c in used if d.integer(0, 2) < 2] + ["..."] * rest
    stated = "->" + "".join(result[i] for i in d.permutation(len(result)))
    return g.w("Einsum", x.name, *constants, equation=",".join(terms) + stated * d.flag())


DRAWS = (einsum,)
FORMULAS = {
    "Einsum": lambda attrs, *inputs: np.float32(np.einsum(attrs["equation"], *inputs, dtype=float))
}
