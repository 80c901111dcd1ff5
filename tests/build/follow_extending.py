"""Follows docs/extending.md in a copy of the checkout. It builds, so `make test` leaves it out."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from ukern.core import cpu

ROOT = Path(__file__).parents[2]
# The others only cost time.
KEPT_FAMILIES = {"__init__", "activation", "probe", "copy", "shuffle", "transpose"}
NEW_OPERATORS = """
import numpy as np, onnx.parser, ukern

source = onnx.parser.parse_model('''
    <ir_version: 8, opset_import: ["": 17, "org.example": 1]>
    new (float[batch, 3, 4, 6] x) => (float[batch, 12, 2, 3] y) {
        bell = org.example.Bell(x)
        y = org.example.Unshuffle<blocksize = 2>(bell)
    }
''')
model, x = ukern.load(source), np.linspace(-9, 9, 144, dtype="f4").reshape(2, 3, 4, 6)
blocks = (1 / (1 + x * x)).reshape(2, 3, 2, 2, 3, 2).transpose(0, 1, 3, 5, 2, 4)
np.testing.assert_allclose(model(x), blocks.reshape(2, 12, 2, 3), 1e-6)
print(ukern.plan(model, x).kernels)
"""


def apply(page, root):
    for language, name, text in re.findall(r"```(\w+) title=(\S+)\n(.*?)```", page, re.DOTALL):
        if language == "diff":
            lines = text.splitlines(keepends=True)
            old, new = ("".join(s[1:] for s in lines if s[0] != sign) for sign in "+-")
            assert (root / name).read_text().count(old) == 1
            text = (root / name).read_text().replace(old, new)
        (root / name).write_text(text)


def test_the_new_tile_family_operators_and_isa_are_tested_timed_tuned_and_exported(tmp_path):
    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
        done = subprocess.run(
            arguments, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    for name in "generator", "templates", "runtime", "ukern", "harness", "tests":
        shutil.copytree(ROOT / name, tmp_path / name, symlinks=True)
    for name in "Makefile", "CMakeLists.txt", "pyproject.toml":
        shutil.copy(ROOT / name, tmp_path)
    for module in tmp_path.glob("generator/families/*.py"):
        if module.stem not in KEPT_FAMILIES:
            module.unlink()
    apply((ROOT / "docs/extending.md").read_text(), tmp_path)
    (tmp_path / ".venv").symlink_to(sys.prefix)
    run("make", "--assume-old=.venv/has-dev", "build")

    python = sys.executable, "-S", "-m"  # without the hook that imports ukern from the checkout
    ukern = *python, "ukern.harness"
    names = ["uk_x32_transpose_16x4__scalar", "uk_f32_square_1x2__scalar"]
    if cpu.isas()["avx512"].usable:
        names += "uk_x32_transpose_8x8__avx512ymm", "uk_f32_square_1x8__avx512ymm"
    pattern = "|".join(names)
    tested = run(
        *python,
        "pytest",
        "-v",
        "tests/kernels/test_variants.py",
        "-k",
        "square or 16x4 or ymm or bell",
    )
    assert "_bell] PASSED" in tested
    steps = run(*python, "pytest", "-rsp", "tests/kernels/test_vocabulary.py", "-k", "ymm")
    assert re.search(r"PASSED.*avx512ymmvnni|it compiles, but.* avx512ymmvnni", steps)
    assert "_mm256_maskz_loadu_epi8" in (tmp_path / "generated/src/isa_avx512ymm.h").read_text()
    assert "bell" in run(sys.executable, "-S", "-c", NEW_OPERATORS)
    timed = run(*ukern, "bench", "--filter", pattern)
    run(*ukern, "export", "--filter", pattern, "-o", "exported")
    run("make", "-C", "exported")
    for name in names:
        assert f"[{name}] PASSED" in tested and name in timed
        assert name in run("nm", "exported/libukern_kernels.a")
    assert re.search(r"square +1 ", run(*ukern, "tune", "--filter", "square"))
