"""Runs the programs that an export needs."""

import os
import shutil
import subprocess
from pathlib import Path

from ukern.core.text import printable


def output_of(*command: str | Path) -> str:
    if not shutil.which(command[0]):
        raise FileNotFoundError(f"this needs {command[0]}, which is not installed")
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        lines = map(printable, done.stderr.strip().splitlines()[-20:])
        raise ChildProcessError(f"{command[0]} failed:\n" + "\n".join(lines))
    return done.stdout


def make(folder: Path, *arguments: str) -> None:
    output_of("make", "-C", folder, f"-j{os.cpu_count()}", *arguments)
