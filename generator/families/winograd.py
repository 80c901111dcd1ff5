"""The transforms of Winograd's F(m × m, 3 × 3). A tile is m × m results; the strategy is what it transforms.

The polynomials are evaluated at 0, at pairs ±p, and at infinity. A pair shares its even and odd terms.
"""

from collections.abc import Iterator, Sequence
from math import prod

import numpy as np
from numpy.polynomial.polynomial import polyfromroots

from ..isa import isas
from ..variant import Variant

# By m. With 5/8 and 3/2 the error is a quarter of that with 1 and 2, and their powers are still exact.
PAIRS = {2: (1.0,), 4: (5 / 8, 3 / 2)}

Terms = list[tuple[float, str]]  # a sum of factors times names
Formulas = dict[str, Terms]  # in order, from x0, x1... to y0, y1...


def _applied(coefficients: Sequence[float], first: int) -> Terms:
    """A polynomial in the square of the variable, with x<first> standing for its lowest power."""
    return [(c, f"x{first + 2 * i}") for i, c in enumerate(coefficients)]


def _vanishing(pairs: Sequence[float]) -> list[float]:
    return list(map(float, polyfromroots([p * p for p in pairs])))


def _both_signs(i: int, p: float, odd: str) -> Formulas:
    return {f"y{2 * i + 1 + (sign < 0)}": [(1, f"even{i}"), (sign * p, odd)] for sign in (1, -1)}


def _input(pairs: Sequence[float]) -> Formulas:
    formulas = {"y0": _applied(_vanishing(pairs), 0)}
    for i, p in enumerate(pairs):
        others = _vanishing([q for q in pairs if q != p])
        formulas |= {f"even{i}": _applied(others, 2), f"odd{i}": _applied(others, 1)}
        formulas |= _both_signs(i, p, f"odd{i}")
    return formulas | {f"y{2 * len(pairs) + 1}": _applied(_vanishing(pairs), 1)}


def _filter(pairs: Sequence[float]) -> Formulas:
    """It may run on every call, so it leaves Lagrange's divisors to the output's transform."""
    formulas: Formulas = {"y0": [(1, "x0")]}
    for i, p in enumerate(pairs):
        formulas |= {f"even{i}": _applied((1, p * p), 0)} | _both_signs(i, p, "x1")
    return formulas | {f"y{2 * len(pairs) + 1}": [(1, "x2")]}


def _output(pairs: Sequence[float]) -> Formulas:
    m, formulas = 2 * len(pairs), Formulas()
    results: list[Terms] = [[] for _ in range(m)]
    for i, p in enumerate(pairs):
        for name, sign in ("even", 1), ("odd", -1):
            formulas[f"{name}{i}"] = [(1, f"x{2 * i + 1}"), (sign, f"x{2 * i + 2}")]
        divisor = 2 * p * p * prod(p * p - q * q for q in pairs if q != p)
        for power, terms in enumerate(results):
            terms.append((p**power / divisor, f"{'odd' if power % 2 else 'even'}{i}"))
    results[0].append((1 / _vanishing(pairs)[0], "x0"))
    results[-1].append((1, f"x{m + 1}"))
    return formulas | {f"y{power}": terms for power, terms in enumerate(results)}


def _ordered(terms: Terms) -> Terms:
    """A factor of 1 comes first, where it saves a multiplication."""
    return sorted(((float(np.float32(c)), name) for c, name in terms), key=lambda t: t[0] != 1)


def variants(wide: bool) -> Iterator[Variant]:
    for isa in isas():
        for m, pairs in PAIRS.items():
            for strategy, derive in ("input", _input), ("filter", _filter), ("output", _output):
                formulas = {name: _ordered(terms) for name, terms in derive(pairs).items()}
                template, context = f"winograd_{strategy}", {"formulas": formulas}
                yield Variant(
                    "winograd", "f32", (m, m), isa, "winograd", 4, strategy, template, context
                )
