"""Reads two runs in Google Benchmark's format."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from .results import FORMAT_VERSION
from .timing import Timing

MOST_BYTES = 1 << 30
SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}


class Measured(NamedTuple):
    cpu: str
    mhz: float  # 0 if unknown
    timings: dict[str, Timing]
    wrong: set[str]  # benchmarks that gave a wrong result


def _seconds(entry: dict[str, Any], name: str) -> float:
    time, unit = entry.get("real_time"), entry.get("time_unit", "ns")
    if type(time) not in (int, float) or not 0 <= time < 1e30:  # type: ignore[operator]
        raise ValueError(f"{name!r} has real_time {time!r}, which is not a time")
    if not isinstance(unit, str) or unit not in SECONDS:
        raise ValueError(f"{name!r} has time_unit {unit!r}, not one of {', '.join(SECONDS)}")
    return float(entry["real_time"]) * SECONDS[unit]


def _timing(samples: list[float], notes: list[tuple[Any, Any]]) -> Timing:
    """Controls and passes are optional, and count only if every sample has them."""
    controls = tuple(c for c, _ in notes if type(c) is float and 1e-30 < c < 1e30)
    passes = tuple(number for _, number in notes if type(number) is int)
    count = len(samples)
    return Timing(
        tuple(samples), 1, controls * (len(controls) == count), passes * (len(passes) == count)
    )


def _parse(document: Any) -> Measured:
    entries = document.get("benchmarks") if isinstance(document, dict) else None
    if not isinstance(entries, list):
        raise ValueError('it has no list of "benchmarks", as `ukern bench --json` writes')
    context = document["context"] if isinstance(document.get("context"), dict) else {}
    version = context.get("ukern_format", FORMAT_VERSION)
    if type(version) not in (int, float):
        raise ValueError(f"its ukern_format must be a number, not {version!r}")
    if version > FORMAT_VERSION:
        raise ValueError(f"it has format {version!r}; this release reads up to {FORMAT_VERSION}")

    samples, wrong = defaultdict(list), set()
    notes: dict[str, list[tuple[Any, Any]]] = defaultdict(list)
    aggregates: dict[str, dict[str, float]] = defaultdict(dict)
    for entry in entries:
        name = entry.get("run_name", entry.get("name")) if isinstance(entry, dict) else None
        if not isinstance(name, str):
            raise ValueError(f"a benchmark has no name: {str(entry)[:80]}")
        if entry.get("error_occurred"):
            wrong.add(name)
        elif entry.get("run_type") != "aggregate" and not entry.get("skipped"):
            samples[name].append(_seconds(entry, name))
            notes[name].append((entry.get("control_seconds"), entry.get("pass_index")))
        elif entry.get("aggregate_name") in ("mean", "median", "stddev"):
            aggregates[name][entry["aggregate_name"]] = _seconds(entry, name)
    for name, known in aggregates.items():
        if name not in samples and (middle := known.get("median", known.get("mean"))):
            # The file kept no repetitions. These three have its median, and about its spread.
            step = min(known.get("stddev", 0), middle / 2)
            samples[name] = [middle - step, middle, middle + step]
    timings = {name: _timing(own, notes[name]) for name, own in samples.items() if min(own) > 0}
    mhz = context.get("mhz_per_cpu")
    mhz = mhz if isinstance(mhz, int | float) and 1 <= mhz < 1e6 else 0
    return Measured(str(context.get("cpu", "")), mhz, timings, wrong)


def read(path: Path) -> Measured:
    with path.open("rb") as stream:
        data = stream.read(MOST_BYTES + 1)
    try:
        if len(data) > MOST_BYTES:
            raise ValueError(f"it is larger than {MOST_BYTES >> 30} GiB")
        return _parse(json.loads(data))
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise ValueError(f"cannot compare {path}: it is not JSON: {error}") from None
    except ValueError as error:
        raise ValueError(f"cannot compare {path}: {error}") from None
