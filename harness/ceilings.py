"""The measured rates that the summary and the roofline show."""

from ukern import limits
from ukern.core import cpu

ARITHMETIC = {"f64": "float64", "f32": "float32", "u8s8": "8-bit"}


def peaks() -> dict[str, float]:
    """Operations per second, of which a multiply-add is two."""
    return {label: 2 * limits.peak(name) for name, label in ARITHMETIC.items()}


def bandwidths() -> dict[str, float]:
    """Bytes per second, at a footprint well inside each level."""
    l1, l2, l3 = cpu.caches()
    footprints = {"L1": l1 // 2, "L2": l2 // 2, "L3": l3 // 4, "memory": 8 * l3}
    return {level: limits.bandwidth(count) for level, count in footprints.items()}
