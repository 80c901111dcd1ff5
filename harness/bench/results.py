"""Benchmark rows in Google Benchmark's JSON format."""

import os
import platform
from collections.abc import Iterator, Sequence
from datetime import datetime
from importlib.metadata import version
from math import isfinite
from statistics import mean, median, stdev
from typing import Any

from ukern import limits
from ukern.core import cpu

from . import ceilings
from .measuring import Row
from .timing import Timing

FORMAT_VERSION = 1


def context(rows: Sequence[Row]) -> dict[str, Any]:
    frequency = median([row.frequency for row in rows if row.frequency] or [limits.frequency()])
    caches = zip((1, 2, 3), cpu.caches(), strict=True)
    return {
        "date": datetime.now().astimezone().isoformat(timespec="seconds"),
        "host_name": platform.node(),
        "executable": "ukern",
        "num_cpus": os.cpu_count(),
        "mhz_per_cpu": round(frequency / 1e6),
        "caches": [
            {"type": "Unified" if level > 1 else "Data", "level": level, "size": size}
            for level, size in caches
        ],
        "library_build_type": "release",
        "json_schema_version": 1,
        "ukern_format": FORMAT_VERSION,
        "ukern_version": version("ukern"),
        "cpu": cpu.name(),
        "isas": " ".join(cpu.in_use()),
        "operations_per_second": ceilings.peaks() | ceilings.elementwise(),
        "bytes_per_second": ceilings.bandwidths(),
    }


def _notes(timing: Timing, sample: int) -> dict[str, Any]:
    """What `ukern compare` needs to know of a sample, beyond Google Benchmark's fields."""
    notes: dict[str, float] = {"pass_index": timing.passes[sample] if timing.passes else 0}
    return notes | ({"control_seconds": timing.controls[sample]} if timing.controls else {})


def _answer(row: Row) -> dict[str, float]:
    """JSON has no infinity, so a figure without a finite value is left out."""
    figures = row.answer._asdict() if row.answer else {}
    return {name: n for name, n in figures.items() if n is not None and isfinite(n)}


def _entries(index: int, row: Row) -> Iterator[dict[str, Any]]:
    samples = row.timing.samples if row.timing else (0.0,)

    def entry(seconds: float, rates: bool = True, **fields: Any) -> dict[str, Any]:
        counters = {}
        if rates and seconds:
            counters = {
                "items_per_second": row.elements / seconds,
                "bytes_per_second": row.work.bytes / seconds,
                "macs_per_second": row.work.multiply_adds / seconds,
                "share_of_limit": row.limit / seconds,
                "cpu_frequency": row.frequency,
                "workspace_bytes": row.workspace_bytes,
                **_answer(row),
                **{f"{name.replace(' ', '_')}_seconds": s for name, s in row.phases.items()},
            }
        return {
            "name": row.name,
            "family_index": index,
            "per_family_instance_index": 0,
            "run_name": row.name,
            "run_type": "iteration",
            "repetitions": len(samples),
            "threads": row.threads,
            "iterations": row.timing.iterations if row.timing else 0,
            # Only wall time is measured, since it is what a caller waits for.
            "real_time": seconds * 1e9,
            "cpu_time": seconds * 1e9,
            "time_unit": "ns",
            **counters,
            **({"label": " ".join(row.kernels)} if row.kernels else {}),
            **fields,
        }

    if row.skipped:
        yield entry(0, repetition_index=0, skipped=True, skip_message=row.skipped)
    elif not row.timing:
        yield entry(0, repetition_index=0, error_occurred=True, error_message=row.error)
    else:
        for i, seconds in enumerate(samples):
            yield entry(seconds, repetition_index=i, **_notes(row.timing, i))
        for name, summary in ("mean", mean), ("median", median), ("stddev", stdev):
            yield entry(
                summary(samples), name != "stddev", name=f"{row.name}_{name}", run_type="aggregate",
                aggregate_name=name, aggregate_unit="time", iterations=len(samples),
            )  # fmt: skip


def document(rows: Sequence[Row]) -> dict[str, Any]:
    entries = [entry for index, row in enumerate(rows) for entry in _entries(index, row)]
    return {"context": context(rows), "benchmarks": entries}
