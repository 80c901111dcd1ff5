"""Show the CPU, its caches, the ISAs in use and the thread count."""

from argparse import ArgumentParser, Namespace
from importlib.metadata import version

from ukern.core import cpu, kernels
from ukern.core.threads import default_threads

from ..tables import size


def configure(parser: ArgumentParser) -> None:
    """It takes no options."""


def run(args: Namespace) -> int:
    isas, variants = cpu.isas().values(), kernels.variants().values()
    lines = {
        "ukern": version("ukern"),
        "CPU": cpu.name(),
        "caches": ", ".join(f"L{i} {size(n)}" for i, n in enumerate(cpu.caches(), 1)),
        "ISAs in use": " ".join(isa.name for isa in isas if isa.usable),
        "variants": f"{sum(k.supported for k in variants)} supported of {len(variants)}",
        "threads": default_threads(),
    }
    for label, value in lines.items():
        print(f"{label:<12} {value}")
    return 0
