"""Runs the compiler and llvm-mca."""

import json
import os
import platform
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from ukern.core import cpu
from ukern.core.kernels import Kernel
from ukern.core.text import printable
from ukern.export.sources import variant_files

MACHINES = {"x86": "x86_64", "arm": "aarch64"}
FLAGS = "-std=gnu11", "-O2", "-fPIC", "-ffp-contract=off", "-fno-asynchronous-unwind-tables"
ITERATIONS = 1000  # enough for the start of the loop not to show
NEWEST_LLVM = 40
UNKNOWN_CPU, UNKNOWN_INSTRUCTION = "is not a recognized processor", "unsupported instruction"


def _own_architecture() -> str:
    return "arm" if platform.machine().lower() in ("aarch64", "arm64") else "x86"


def architecture(kernel: Kernel) -> str:
    arch = cpu.isas()[kernel.isa].arch
    if arch == "wasm":
        raise ValueError(f"{kernel.name} has no machine code until an engine compiles it")
    return _own_architecture() if arch == "any" else arch


def _run(command: Sequence[str | Path], input: str = "") -> str:
    done = subprocess.run(command, input=input, capture_output=True, text=True)
    if done.returncode or UNKNOWN_CPU in done.stderr:
        raise ChildProcessError(f"{Path(command[0]).name} failed: {printable(done.stderr.strip())}")
    return done.stdout


def compiler(arch: str) -> list[str]:
    """For this machine, the one that builds the library; for another, a cross compiler."""
    machine = f"{MACHINES[arch]}-linux-gnu"
    choices = [[f"{machine}-gcc"], ["clang", f"--target={machine}"]]
    if arch == _own_architecture():
        choices = [shlex.split(os.environ.get("CC") or "cc")]
    for command in choices:
        if shutil.which(command[0]):
            return command
    wanted = " or ".join(command[0] for command in choices)
    raise FileNotFoundError(f"inspect needs a C compiler for {MACHINES[arch]}: install {wanted}")


@cache
def _llvm_mca() -> str:
    """The newest, since each release models more CPUs. Debian numbers them."""
    for name in (*(f"llvm-mca-{n}" for n in range(NEWEST_LLVM, 16, -1)), "llvm-mca"):
        if path := shutil.which(name):
            return path
    raise FileNotFoundError("inspect needs llvm-mca: install LLVM 17 or later, such as llvm-19")


def assembly(kernel: Kernel) -> str:
    command = *compiler(architecture(kernel)), *FLAGS, *cpu.isas()[kernel.isa].flags.split()
    with TemporaryDirectory() as folder:
        for name, text in variant_files(kernel).items():
            Path(folder, name).write_text(text, encoding="utf-8")
        return _run([*command, "-S", "-o", "-", Path(folder, f"{kernel.name}.c")])


def simulate(instructions: Sequence[str], arch: str, cpu: str) -> tuple[str, float, float]:
    """The CPU's name, the cycles of an iteration, and the least that its ports allow."""
    views = "--all-views=false", "--summary-view", "--json"
    options = f"-mtriple={MACHINES[arch]}-linux-gnu", f"-mcpu={cpu}", f"-iterations={ITERATIONS}"
    try:
        report = json.loads(_run([_llvm_mca(), *options, *views], "\n".join(instructions) + "\n"))
    except ChildProcessError as error:
        if UNKNOWN_CPU in str(error):
            known = f"`{Path(_llvm_mca()).name} {options[0]} -mcpu=help` lists them"
            raise ValueError(f"llvm-mca has no {MACHINES[arch]} CPU {cpu!r}; {known}") from None
        if UNKNOWN_INSTRUCTION in str(error) or "instruction requires" in str(error):
            raise ValueError(f"the CPU {cpu!r} lacks an instruction of this variant") from None
        raise
    summary = report["CodeRegions"][0]["SummaryView"]
    cycles = summary["TotalCycles"] / summary["Iterations"]
    return report["TargetInfo"]["CPUName"], cycles, summary["BlockRThroughput"]
