"""The measured rates that the summary and the roofline show."""

from ukern import limits
from ukern.core import cpu

ARITHMETIC = {"f64": "float64", "f32": "float32", "u8s8": "8-bit"}


def peaks() -> dict[str, float]:
    """Operations per second, of which a multiply-add is two."""
    return {label: 2 * limits.peak(name) for name, label in ARITHMETIC.items()}


def elementwise() -> dict[str, float]:
    """Operations per second, in 32-bit lanes."""
    return {"any operation": limits.peak("alu"), "division": limits.peak("div")}


def bandwidths() -> dict[str, float]:
    """Bytes read and written per second, at a footprint well inside each level."""
    l1, l2, l3 = cpu.caches()
    footprints = {"L1": l1 // 2, "L2": l2 // 2, "L3": l3 // 4, "memory": 8 * l3}
    return {level: limits.bandwidth(count) for level, count in footprints.items()}
