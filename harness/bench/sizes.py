"""Workloads whose sizes change from call to call. Runtimes take turns, and first calls count."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from itertools import count
from statistics import fmean
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

import ukern
from ukern.core.arrays import FLOAT32, INT8, UINT8, Array
from ukern.networks.tensors import Port

from ..memory import random_array
from ..operators.networks import text
from ..operators.networks.text import Feeds, Run
from . import peers, timing
from .answers import errors
from .figures import Figure
from .measuring import OWN
from .peers.libraries import fastest
from .peers.runtimes import LOADERS, loaders
from .plain import thread_limit

# Sentences' lengths are log-normal.
SENTENCES, MEDIAN_LENGTH, LENGTH_SPREAD, SHORTEST, LONGEST = 600, 27, 0.6, 4, 200
LENGTHS, PROMPT, NEW_TOKENS = (16, 128), 32, 64
HEIGHT, WIDTHS = 224, range(75, 375)
KEY_COUNTS = range(100, 400)
TURN = 50  # calls that a runtime makes in a row
CHECKED = 16  # calls whose errors are measured
CHECKER = "ONNX Runtime"


def _seconds(work: Callable[[], Any]) -> float:
    return timing.in_python(work)(1)


def _in_turns(calls: Mapping[str, Callable[[Any], Any]], items: Sequence[Any]) -> dict[str, float]:
    """The mean time of one call on each item."""
    totals = dict.fromkeys(calls, 0.0)
    for start in range(0, len(items), TURN):
        for name, call in calls.items():
            timing.settle()
            totals[name] += _seconds(partial(deque, map(call, items[start : start + TURN]), 0))
    return {name: total / len(items) for name, total in totals.items()}


def _raced(calls: Mapping[str, Callable[[], Any]], threads: int) -> dict[str, float]:
    timers = {name: timing.in_python(call) for name, call in calls.items()}
    return {name: t.median for name, t in timing.race(timers, threaded=threads > 1).items()}


def _changing(
    title: str, calls: Mapping[str, Callable[[Any], Any]], items: Sequence[Any]
) -> Iterator[Figure]:
    """Each item when it is new, when it has just been seen, and when all the others came between."""
    new: dict[str, list[float]] = {name: [] for name in calls}
    repeated: dict[str, list[float]] = {name: [] for name in calls}
    for start in range(0, len(items), TURN):
        for name, call in calls.items():
            timing.settle()
            for item in items[start : start + TURN]:
                new[name].append(_seconds(partial(call, item)))
                repeated[name].append(_seconds(partial(call, item)))
    base = f"{title}: repeated"
    yield Figure(base, {name: fmean(times) for name, times in repeated.items()})
    yield Figure(f"{title}: new", {name: fmean(times) for name, times in new.items()}, base=base)
    yield Figure(f"{title}: cycling through {len(items)}", _in_turns(calls, items), base=base)


def calls(threads: int) -> Iterator[Figure]:
    """A query of 12 heads against a growing cache of keys, and an 8-bit product with new scales."""
    q, keys = random_array((12, 1, 64), FLOAT32), random_array((12, KEY_COUNTS.stop, 64), FLOAT32)
    a, weights = random_array((16, 384), UINT8), ukern.pack(random_array((384, 384), INT8))
    weight_quant, scales = ukern.Quant(0.01, 0), count(1, 2**-20)

    def scores(matmul: Callable[..., Any], lengths: Iterable[int]) -> None:
        for n in lengths:
            matmul(q, keys[:, :n].mT)

    def product(scale: float) -> None:
        ukern.qmatmul(a, weights, ukern.Quant(scale, 128), weight_quant)

    sides: dict[str, Callable[..., Any]] = {OWN: ukern.matmul}
    if find_spec("threadpoolctl"):
        import_module("threadpoolctl").threadpool_limits(threads, "blas")
        sides["NumPy"] = np.matmul
    middle = [KEY_COUNTS[len(KEY_COUNTS) // 2]] * len(KEY_COUNTS)
    fixed, span = f"matmul, n = {middle[0]}", f"matmul, n from {KEY_COUNTS[0]} to {KEY_COUNTS[-1]}"
    with thread_limit(threads):
        for name, lengths, measure in (
            (fixed, middle, partial(_raced, threads=threads)),
            (f"{span}: first time", KEY_COUNTS, lambda work: {k: _seconds(work[k]) for k in work}),
            (f"{span}: again", KEY_COUNTS, partial(_raced, threads=threads)),
        ):
            times = measure({side: partial(scores, f, lengths) for side, f in sides.items()})
            each = {side: seconds / len(lengths) for side, seconds in times.items()}
            yield Figure(name, each, base=fixed * (name != fixed))
        same = "qmatmul, one scale"
        both = _raced({same: lambda: product(1.0), "new": lambda: product(next(scales))}, threads)
        yield Figure(same, {OWN: both[same]})
        yield Figure("qmatmul, a new scale each call", {OWN: both["new"]}, base=same)


class Subject(NamedTuple):
    """A file, just loaded by each runtime."""

    path: str
    threads: int
    ports: list[Port]
    vocabulary: int
    runs: dict[str, Run]

    def tokens(self, length: int, seed: int = 0) -> Array:
        return np.random.default_rng([length, seed]).integers(0, self.vocabulary, (1, length))

    def sentences(self, count: int) -> list[Feeds]:
        drawn = np.random.default_rng(0).lognormal(np.log(MEDIAN_LENGTH), LENGTH_SPREAD, count)
        lengths = drawn.round().clip(SHORTEST, LONGEST).astype(int)
        return [text.feeds(self.ports, self.tokens(n, i)) for i, n in enumerate(lengths)]

    def generation(self, run: Run, new_tokens: int) -> Iterator[Array]:
        return text.generate(run, self.ports, self.tokens(PROMPT + new_tokens), PROMPT)

    def images(self, count: int) -> list[Feeds]:
        port, widths = self.ports[0], np.random.default_rng(0).permutation(WIDTHS)[:count]
        pixels = random_array((3 * HEIGHT * WIDTHS.stop,), port.dtype)
        return [{port.name: pixels[: 3 * HEIGHT * n].reshape(1, 3, HEIGHT, n)} for n in widths]


def _encoder(s: Subject, lengths: Sequence[int]) -> Iterator[Figure]:
    name = f"a sentence, of {SENTENCES} of mixed lengths, from cold"
    yield Figure(name, _in_turns(s.runs, s.sentences(SENTENCES)))
    for length in lengths or LENGTHS:
        feeds = text.feeds(s.ports, s.tokens(length))
        ways: dict[str, Callable[[], Any]] = {k: partial(run, feeds) for k, run in s.runs.items()}
        for peer in ways.keys() - {OWN}:
            fixed = LOADERS[peer](s.path, s.threads, {k: x.shape for k, x in feeds.items()})
            ways[peer] = fastest([ways[peer], partial(fixed, feeds)])
        yield Figure(f"{length} tokens", _raced(ways, s.threads))


def _decoder(s: Subject, lengths: Sequence[int]) -> Iterator[Figure]:
    for when in "from cold", "again":
        seconds = {}
        for name, run in s.runs.items():
            timing.settle()
            seconds[name] = _seconds(partial(deque, s.generation(run, NEW_TOKENS), 0))
        yield Figure(f"a prompt of {PROMPT} and {NEW_TOKENS} more tokens, {when}", seconds)
    for length in lengths or LENGTHS[1:]:
        feeds = text.feeds(s.ports, s.tokens(length))
        ways = {name: partial(run, feeds) for name, run in s.runs.items()}
        yield Figure(f"a prompt of {length}", _raced(ways, s.threads))


def _classifier(s: Subject, lengths: Sequence[int]) -> Iterator[Figure]:
    if lengths:
        raise ValueError("--lengths is for text models")
    title = f"{HEIGHT} × {WIDTHS[0]} to {WIDTHS[-1]}"
    return _changing(title, s.runs, s.images(len(WIDTHS)))


def _sample(s: Subject, workload: Any, run: Run) -> list[Array]:
    """The first output of some calls."""
    if workload is _decoder:
        return list(s.generation(run, CHECKED))
    inputs = s.sentences(CHECKED) if workload is _encoder else s.images(CHECKED)
    return [next(iter(run(feeds).values())) for feeds in inputs]


def _errors(s: Subject, workload: Any, reference: str | None) -> Iterator[Figure]:
    def joined(run: Run) -> Array:
        return np.concatenate([y.ravel() for y in _sample(s, workload, run)])

    runs = dict(s.runs)
    right = joined(LOADERS[CHECKER](reference, s.threads, {}) if reference else runs.pop(CHECKER))
    found = {name: errors([joined(run)], right) for name, run in runs.items()}
    against = "the reference" if reference else CHECKER
    for i, kind in enumerate(("mean", "largest")):
        yield Figure(f"{kind} error against {against}", {k: e[i] for k, e in found.items()}, True)


def _workload(ports: Sequence[Port]) -> Callable[[Subject, Sequence[int]], Iterator[Figure]]:
    if any(port.name == "input_ids" for port in ports):
        return _decoder if text.has_cache(ports) else _encoder
    if len(ports) == 1 and len(ports[0].shape or ()) == 4:
        return _classifier
    raise ValueError(f"the model must take input_ids or one image, not {[p.name for p in ports]}")


def can_check() -> bool:
    return CHECKER in peers.installed()


def model(
    path: str, threads: int, lengths: Sequence[int], reference: str | None
) -> Iterator[Figure]:
    """Errors are against ONNX Runtime's results for the `reference` file, or else for this one."""
    present = loaders()
    if reference and not can_check():
        raise ImportError("--reference needs onnxruntime, which the `peers` extra has")
    for module in (
        "ukern.networks.onnx.importer",
        *(peers.NEEDS[k][-1] for k in present if k != OWN),
    ):
        import_module(module)  # so that no load is timed on that
    runs: dict[str, Any] = {}
    loads = {}
    for name, load in present.items():
        start = perf_counter()
        try:
            runs[name] = load(path, threads, {})
        except Exception:  # peers refuse a file with types of their own
            if name == OWN:
                raise
        else:
            loads[name] = perf_counter() - start
    yield Figure("load", loads)
    ports = runs[OWN].__self__.inputs
    proto = import_module("onnx").load(path, "protobuf", load_external_data=False)
    s, workload = Subject(path, threads, ports, text.vocabulary(proto), runs), _workload(ports)
    del proto
    yield from workload(s, lengths)
    if CHECKER in runs or reference:
        yield from _errors(s, workload, reference)
