"""For a network: how far each runtime's answer lies from the reference, and how soon the first comes."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from timeit import repeat
from typing import Any, NamedTuple

import numpy as np

from ukern.core.arrays import Array

from ..operators.network import NetworkTrial, listed
from .peers.model import STARTERS

STARTS = 3


class Answer(NamedTuple):
    # As shares of an output's range, in the output where each is worst.
    mean_error: float
    largest_error: float
    start_seconds: float | None  # from the ONNX file to the first result


def errors(outputs: Sequence[Array], expected: Array) -> tuple[float, float]:
    """`expected` joins the right outputs. An infinity or a NaN is either matched or infinitely wrong."""
    ends = np.cumsum([y.size for y in outputs])
    if ends[-1] != expected.size:
        return np.inf, np.inf
    means, largest = [0.0], [0.0]
    for y, part in zip(outputs, np.split(expected.ravel(), ends[:-1]), strict=True):
        got, right = y.ravel().astype(float), part.astype(float)
        finite = right[np.isfinite(right)]
        span = (np.ptp(finite) or abs(finite[0]) or 1) if finite.size else 1
        differs = (got != right) & ~(np.isnan(got) & np.isnan(right))
        gaps = np.nan_to_num(abs(got[differs] - right[differs]), nan=np.inf, posinf=np.inf) / span
        means.append(float(gaps.sum()) / max(y.size, 1))
        largest.append(float(gaps.max(initial=0)))
    return max(means), max(largest)


def answers(
    trial: NetworkTrial, calls: Mapping[str, Callable[[], Any]], threads: int
) -> dict[str, Answer]:
    """By entrant, from their plain calls. Every library is imported by now, so none is timed on that."""
    found = {}
    with TemporaryDirectory() as folder:
        path = trial.path or str(Path(folder, "model.onnx"))
        if not trial.path:
            Path(path).write_bytes(trial.onnx().SerializeToString())
        for name, call in calls.items():
            seconds = None
            if name in STARTERS:
                start = partial(STARTERS[name], trial, path, threads)
                seconds = median(repeat(start, number=1, repeat=STARTS))
            found[name] = Answer(*errors(listed(call()), trial.reference()[0]), seconds)
    return found
