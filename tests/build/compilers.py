"""The build, on a copy of the project that has two small families. `make test-build` runs this."""

import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path
from site import getsitepackages

import pytest

ROOT = Path(__file__).parents[2]
LACKING, ITS_FLAG = {"x86_64": ("avx512vnni", "avx512vnni"), "aarch64": ("neondot", "dotprod")}[
    platform.machine()
]
OLD_COMPILER = f"""#!/bin/sh
case "$*" in *-m*{ITS_FLAG}*) echo "unrecognized option" >&2; exit 1;; esac
exec cc "$@"
"""


def run(tree, *command):
    done = subprocess.run(
        command, cwd=tree, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


def build(tree):
    """Returns the sources that were compiled."""
    run(tree, sys.executable, "-m", "generator")
    return set(re.findall(r"(\w+)\.c\.o$", run(tree, "cmake", "--build", "build"), re.MULTILINE))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The copy, and what configuring it printed."""
    tree = tmp_path_factory.mktemp("project")
    for folder in ("generator", "templates", "runtime", "ukern"):
        skip = shutil.ignore_patterns("*.so", "harness")
        shutil.copytree(ROOT / folder, tree / folder, ignore=skip)
    shutil.copy(ROOT / "CMakeLists.txt", tree)
    for module in (tree / "generator/families").glob("*.py"):
        if module.stem not in ("__init__", "copy", "probe"):
            module.unlink()
    (tree / "old-cc").write_text(OLD_COMPILER)
    (tree / "old-cc").chmod(0o755)
    run(tree, sys.executable, "-m", "generator")
    said = run(
        tree, "cmake", "-G", "Ninja", "-B", "build", f"-DCMAKE_C_COMPILER={tree}/old-cc",
        f"-DPython_EXECUTABLE={sys.executable}", f"-DUKERN_GENERATED={tree}/generated",
    )  # fmt: skip
    build(tree)
    return tree, said


def test_an_isa_that_the_compiler_lacks_is_skipped_with_a_message(built):
    tree, said = built
    assert re.findall(r"skipping the (\w+) kernels", said) == [LACKING]
    shutil.copy(tree / "build/_native.abi3.so", tree / "ukern")
    script = f"""if True:
        import sys
        sys.path += {getsitepackages()}
        import numpy as np, ukern
        from ukern.core import cpu, kernels
        assert not any(k.supported for k in kernels.family("probe") if k.isa == "{LACKING}")
        print(cpu.isas()["{LACKING}"].usable, ukern.transpose(np.arange(3)))
    """
    # Without site, `ukern` is the copy and not the checkout.
    assert run(tree, sys.executable, "-S", "-c", script) == "False [0 1 2]\n"


def test_editing_a_template_rebuilds_only_its_kernels(built):
    tree, _ = built
    assert build(tree) == set()
    with open(tree / "templates/copy.c.j2", "a") as template:
        template.write("// edited\n")
    rebuilt = build(tree)
    assert "copy_scalar" in rebuilt and all(unit.startswith("copy_") for unit in rebuilt)
