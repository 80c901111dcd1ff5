"""Builds a commit, and copies builds to where they race."""

import compileall
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

# Early commits do not align their functions, and unchanged kernels would move by where they lie.
OPTIONS = "-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_C_FLAGS=-falign-functions=64"


def _run(*command: str | Path, cwd: Path, input: bytes | None = None) -> bytes:
    done = subprocess.run(command, cwd=cwd, input=input, capture_output=True)
    if done.returncode:
        said = (done.stdout[-2000:] + done.stderr[-2000:]).decode(errors="replace").strip()
        raise RuntimeError(f"`{' '.join(map(str, command))}` failed:\n{said}")
    return done.stdout


def resolve(checkout: Path, revision: str) -> str:
    """The hash of the commit."""
    command = "git", "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}"
    try:
        return _run(*command, cwd=checkout).decode().strip()
    except RuntimeError:
        raise ValueError(f"BASE must name a commit of {checkout}, not {revision!r}") from None


def built(checkout: Path, commit: str) -> Path:
    """A folder under build/ that holds the commit's package. It appears only when it is whole."""
    home = checkout / "build/compare" / commit
    if home.exists():
        return home
    print(f"building {commit[:7]} in {home.parent}", file=sys.stderr)
    home.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=home.parent) as folder:
        source = Path(folder)
        _run("tar", "-x", cwd=source, input=_run("git", "archive", commit, cwd=checkout))
        options = *OPTIONS, f"-DPython_EXECUTABLE={sys.executable}"
        _run("cmake", "-G", "Ninja", "-S", ".", "-B", "build", *options, cwd=source)
        _run("cmake", "--build", "build", cwd=source)
        _run("cmake", "--install", "build", "--prefix", source, cwd=source)
        (source / "harness").rename(source / "ukern/harness")
        (source / "kept").mkdir()
        (source / "ukern").rename(source / "kept/ukern")
        (source / "kept").rename(home)
    return home


def snapshot(root: Path, copy: Path) -> Path:
    """A copy of the package in `root`, which later edits and builds there leave alone."""
    shutil.copytree(root / "ukern", copy / "ukern", ignore=shutil.ignore_patterns("__pycache__"))
    compileall.compile_dir(copy, quiet=2)
    return copy


def move_code(root: Path) -> None:
    """Gives a snapshot's machine code new physical pages: a file keeps its own between processes."""
    for library in list(root.glob("ukern/*.so")):
        shutil.copy(library, library.with_suffix(".new"))
        library.with_suffix(".new").replace(library)
