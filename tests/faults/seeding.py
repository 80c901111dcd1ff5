"""Shows that the tests can fail: each fault of faults.toml must make them. `make test-faults` runs this.

A faulty library is one recompiled file linked ahead of the objects of the native build.
A fault in Python is made in a copy of its subpackage.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from importlib import import_module
from itertools import chain
from pathlib import Path

import jinja2
import pytest

from ukern.core import cpu

ROOT = Path(__file__).parents[2]
NATIVE = ROOT / "build/native"
sys.path.append(str(ROOT))  # the generator is in no package
render = import_module("generator.render")
FAULTS = tomllib.loads(Path(__file__).with_name("faults.toml").read_text())


def output(*command, folder=ROOT):
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def seed(fault, path):
    path.write_text(path.read_text().replace(fault["old"], fault["new"]))


def isa_of(unit):
    return unit.rpartition("_")[2]


def render_unit(unit, isa, tree):
    """Only the files that the unit reads, since the whole generator takes longer than most tests."""
    templates = render.environment().overlay(loader=jinja2.FileSystemLoader(tree / "templates"))
    listing = (ROOT / f"generated/units/{unit}.c").read_text()
    files = {f"units/{unit}.c": listing}
    for header in (tree / "templates").glob("*.h"):
        files[f"src/{header.name}"] = templates.get_template(header.name).render()
    for v in chain(*render.collect().values()):
        if f"/{v.name}.c" in listing:
            text = templates.get_template(v.template_file).render(v=v, isa=v.isa, **v.context)
            files[f"src/{v.name}.c"], described = text, v.isa
    vocabulary = templates.get_template(f"isa/{described.vocabulary}.h.j2")
    files[f"src/isa_{isa}.h"] = vocabulary.render(isa=described)
    render.write(tree / "generated", files)


def compile_with(fault, tree):
    for folder in ("templates", "runtime"):
        shutil.copytree(ROOT / folder, tree / folder)
    seed(fault, tree / fault["file"])
    if unit := fault.get("unit"):
        isa = cpu.isas().get(name := isa_of(unit))
        if not (isa and isa.usable):
            pytest.skip(f"needs {name}")
        render_unit(unit, name, tree)
        source = [f"generated/units/{unit}.c", *isa.flags.split()]
    else:
        source = [fault["file"], "-D_GNU_SOURCE", "-Iruntime"]
    inputs = output("ninja", "-t", "inputs", "_native.abi3.so", folder=NATIVE).splitlines()
    output(
        "cc", "-O1", "-ffp-contract=off", "-fPIC", "-shared", "-o", "_native.abi3.so", *source,
        f"-I{ROOT}/generated/src", *[NATIVE / name for name in inputs if name.endswith(".o")],
        "-pthread", "-Wl,-Bsymbolic,--allow-multiple-definition", folder=tree,
    )  # fmt: skip


def build_with(fault, tree):
    assert (ROOT / fault["file"]).read_text().count(fault["old"]) == 1, "the fault no longer fits"
    if not fault["file"].startswith("ukern/"):
        compile_with(fault, tree)
        output("make/stage.sh", tree)
        return
    shutil.copy(NATIVE / "_native.abi3.so", tree)
    output("make/stage.sh", tree)
    # The staged package is made of links, through which the fault would reach the checkout.
    package = Path(*Path(fault["file"]).parts[:2])
    (tree / "site" / package).unlink()
    shutil.copytree(ROOT / package, tree / "site" / package)
    seed(fault, tree / "site" / fault["file"])


def run_module(tree, *arguments, **environment):
    """Outside the virtual environment, whose `ukern` is always the checkout's."""
    path = [str(tree / "site"), *(folder for folder in sys.path if "-packages" in folder)]
    return subprocess.run(
        [os.path.realpath(sys.executable), "-P", "-m", *arguments],
        cwd=tree, env=os.environ | environment | {"PYTHONPATH": os.pathsep.join(path)},
        capture_output=True, text=True,
    )  # fmt: skip


def run_tests(fault, tree):
    file, *options = shlex.split(fault["tests"])
    plugins = "--disable-plugin-autoload", "-p", "_hypothesis_pytestplugin", "-pno:cacheprovider"
    # With a higher ISA, plain calls would not reach the faulty unit.
    cap = {"UKERN_MAX_ISA": isa_of(fault["unit"])} if "unit" in fault else {}
    return run_module(tree, "pytest", "-qx", *plugins, ROOT / "tests" / file, *options, **cap)


@pytest.mark.parametrize("name", FAULTS)
def test_the_fault_is_caught(name, tmp_path):
    build_with(FAULTS[name], tmp_path)
    done = run_tests(FAULTS[name], tmp_path)
    failed = done.returncode == pytest.ExitCode.TESTS_FAILED and "1 failed" in done.stdout
    crashed = done.returncode < 0 and "Fatal Python error" in done.stderr
    assert failed or crashed, done.stdout


@pytest.mark.parametrize("kind", ["templates", "runtime", "ukern"])
def test_a_library_built_the_same_way_without_a_fault_passes(kind, tmp_path):
    fault = next(fault for fault in FAULTS.values() if fault["file"].startswith(kind))
    build_with(fault | {"new": fault["old"]}, tmp_path)
    done = run_tests(fault, tmp_path)
    assert done.returncode == 0, done.stdout


def test_the_fuzzer_names_a_variant_that_crashes(tmp_path):
    include = '#include "isa_{{ isa.name }}.h"'
    wild = {"old": include, "new": include + "\n#define vi_store(p, v) vi_store((char *)64, v)"}
    build_with(FAULTS["shuffle-runs-past-its-last-block"] | wild, tmp_path)
    done = run_module(tmp_path, "ukern.harness", "fuzz", "--filter", "shuffle", "--seed", "1")
    assert done.returncode == 1
    assert re.search(
        r"FAILED uk_x8_shuffle_\w+__avx2: crashed with SIGSEGV\nshrunk case:", done.stdout
    )
