"""Shows that the tests can fail: each fault of faults.toml must make them. `make test-faults` runs this.

A faulty library is one recompiled file linked ahead of the objects of the native build.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from ukern.core import cpu

ROOT = Path(__file__).parents[2]
NATIVE = ROOT / "build/native"
FAULTS = tomllib.loads(Path(__file__).with_name("faults.toml").read_text())


def output(*command, folder=ROOT):
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def build_with(fault, tree):
    for folder in ("generator", "templates", "runtime"):
        shutil.copytree(ROOT / folder, tree / folder)
    path = tree / fault["file"]
    assert path.read_text().count(fault["old"]) == 1, "the fault no longer fits its file"
    path.write_text(path.read_text().replace(fault["old"], fault["new"]))

    if unit := fault.get("unit"):
        isa = cpu.isas()[unit.rpartition("_")[2]]
        if not isa.usable:
            pytest.skip(f"needs {isa.name}")
        output(sys.executable, "-m", "generator", folder=tree)
        source = [f"generated/units/{unit}.c", "-Igenerated/src", *isa.flags.split()]
    else:
        source = [fault["file"], "-D_GNU_SOURCE", "-Iruntime", f"-I{ROOT}/generated/src"]
    inputs = output("ninja", "-t", "inputs", "_native.abi3.so", folder=NATIVE).splitlines()
    output(
        "cc", "-O1", "-ffp-contract=off", "-fPIC", "-shared", "-o", "_native.abi3.so", *source,
        *[NATIVE / name for name in inputs if name.endswith(".o")],
        "-pthread", "-Wl,-Bsymbolic,--allow-multiple-definition", folder=tree,
    )  # fmt: skip
    output("make/stage.sh", tree)


def run_module(tree, *arguments):
    """Outside the virtual environment, whose `ukern` is always the checkout's."""
    path = [str(tree / "site"), *(folder for folder in sys.path if "-packages" in folder)]
    return subprocess.run(
        [os.path.realpath(sys.executable), "-P", "-m", *arguments],
        cwd=tree, env=os.environ | {"PYTHONPATH": os.pathsep.join(path)},
        capture_output=True, text=True,
    )  # fmt: skip


def run_tests(fault, tree):
    file, *options = shlex.split(fault["tests"])
    plugins = "--disable-plugin-autoload", "-p", "_hypothesis_pytestplugin", "-pno:cacheprovider"
    return run_module(tree, "pytest", "-qx", *plugins, ROOT / "tests" / file, *options)


@pytest.mark.parametrize("name", FAULTS)
def test_the_fault_is_caught(name, tmp_path):
    build_with(FAULTS[name], tmp_path)
    done = run_tests(FAULTS[name], tmp_path)
    failed = done.returncode == pytest.ExitCode.TESTS_FAILED and "1 failed" in done.stdout
    crashed = done.returncode < 0 and "Fatal Python error" in done.stderr
    assert failed or crashed, done.stdout


@pytest.mark.parametrize("kind", ["templates", "runtime"])
def test_a_library_built_the_same_way_without_a_fault_passes(kind, tmp_path):
    fault = next(fault for fault in FAULTS.values() if fault["file"].startswith(kind))
    build_with(fault | {"new": fault["old"]}, tmp_path)
    done = run_tests(fault, tmp_path)
    assert done.returncode == 0, done.stdout


def test_the_fuzzer_names_a_variant_that_crashes(tmp_path):
    build_with(FAULTS["shuffle-runs-past-its-last-block"], tmp_path)
    done = run_module(tmp_path, "ukern.harness", "fuzz", "--filter", "shuffle", "--seed", "1")
    assert done.returncode == 1
    assert re.search(
        r"FAILED uk_x8_shuffle_\w+__avx2: crashed with SIGSEGV\nshrunk case:", done.stdout
    )
