"""Show the CPU, its caches, the ISAs in use, the thread count and the state of tuning."""

from argparse import ArgumentParser, Namespace
from importlib.metadata import version

from ukern.core import cpu, kernels, tuning
from ukern.core.text import printable
from ukern.core.threads import default_threads

from ..bench.tables import size


def configure(parser: ArgumentParser) -> None:
    """It takes no options."""


def _tuning_state() -> str:
    try:
        cpus = tuning.read(tuning.path())["cpus"]
    except (OSError, ValueError) as error:
        return f"defaults; the file is passed over, because {error}"
    own = cpus.pop(tuning.followed_key(cpus), None)
    state = "defaults; `ukern tune` tunes" if own is None else f"tuned, with {len(own)} classes set"
    values = (str(value) for knobs in (own or {}).values() for value in knobs.values())
    if stale := sum(v.startswith("uk_") and v not in kernels.variants() for v in values):
        state += f"; passed over, as this build lacks their variants: {stale}"
    return state + f" (other CPUs in the file: {len(cpus)})" * bool(cpus)


def run(args: Namespace) -> int:
    isas, variants = cpu.isas().values(), kernels.variants().values()
    lines = {
        "ukern": version("ukern"),
        "CPU": cpu.name(),
        "caches": ", ".join(f"L{i} {size(n)}" for i, n in enumerate(cpu.caches(), 1)),
        "ISAs in use": " ".join(isa.name for isa in isas if isa.usable),
        "variants": f"{sum(k.supported for k in variants)} supported of {len(variants)}",
        "threads": default_threads(),
        "tuning": printable(_tuning_state()),
        "tuning file": printable(tuning.path()),
    }
    for label, value in lines.items():
        print(f"{label:<12} {value}")
    return 0
