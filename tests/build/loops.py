"""The inner loops of the default kernels, of every ISA, as GCC compiles them. `make test-loops` runs this."""

import pytest

from ukern.core import kernels
from ukern.harness import inspection
from ukern.harness.inspection import programs

CPUS = "neoverse-n1", "neoverse-v1", "neoverse-v2"
DEFAULTS = [k for k in kernels.variants().values() if k.default and "jit" not in k.capabilities]


def least_share(k):
    """Of the multiply ports' limit, by llvm-mca's models; None for a kernel that is not held to one."""
    match k.family, k.type, k.isa:
        case ("gemm", "f32", "neon") | ("gemm", "u8s8", "neondot"):
            return 0.9
        case "gemm", "u8s8", "neoni8mm":
            # Zips take the same ports. Even so, 0.65 of usmmla's limit is 1.3 times that of a dot.
            return 0.65 if k.columns > 4 else 0.9
        case "depthwise", "f32", "neon" if k.strategy != "any":
            return 0.7
        case "depthwise", "u8", "neondot" | "neoni8mm" if k.rows == 7:
            return (
                0.22 if k.strategy.startswith("3") else 0.33
            )  # their loops zip and requantise too
    return None


def is_product(k):
    """But for the scalar 8-bit ones, whose unpacked bytes and pointers outnumber x86's registers."""
    return k.family in ("gemm", "dot", "stream") and (k.type, k.isa) != ("u8s8", "scalar")


@pytest.mark.parametrize(
    "kernel", [k for k in DEFAULTS if is_product(k) or least_share(k)], ids=lambda k: k.name
)
def test_a_default_keeps_to_its_registers_and_fills_the_ports(kernel, monkeypatch):
    monkeypatch.setattr(programs, "ITERATIONS", 100)  # faster, and can only lower a share
    loop, least = inspection.loop_of(kernel), least_share(kernel)
    assert loop.multiplies
    if is_product(kernel):
        assert loop.spills == []
    if is_product(kernel) and "dot" in kernel.capabilities:
        assert not any(line.startswith("eor") for line in loop.instructions)
    for cpu in CPUS[kernel.isa == "neoni8mm" :] if least else ():
        assert inspection.estimate(kernel, loop, cpu).share >= least, cpu
