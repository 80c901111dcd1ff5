import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ukern.core import kernels

pytestmark = pytest.mark.host

ROOT = Path(__file__).parents[2]
ALGORITHMS = sorted(
    path
    for path in (ROOT / "templates").rglob("*.j2")
    if path.relative_to(ROOT / "templates").parts[0] not in ("isa", "build")
)
INTRINSIC = re.compile(
    r"\b_mm\d*_\w+|\b__m(\d+|mask)\w*|\bv\w+_[suf](8|16|32|64)\(|\b(u?int|float)\d+x\d+\w*_t\b"
    r"|__asm__|__builtin_ia32|\w+intrin\.h|arm_neon\.h"
)
ISA_NAME = re.compile(
    r"sse4|avx|vnni|vbmi|neon|x86|aarch64|[\"']scalar[\"']|isa\.(name|arch|vocabulary|flags|features)",
    re.IGNORECASE,
)


def foreign_words(template):
    code = re.sub(r"\{#.*?#\}|//[^\n]*", "", template, flags=re.DOTALL)
    code = code.replace('#include "isa_{{ isa.name }}.h"', "")
    code = re.sub(r"\bv[ifd]_\w+", "", code)  # the vocabulary's own steps
    return [found.group() for words in (INTRINSIC, ISA_NAME) for found in words.finditer(code)]


def generate(tree, *options, **environment):
    command = [sys.executable, "-m", "generator", *options]
    return subprocess.run(
        command, cwd=tree, env=os.environ | environment, capture_output=True, text=True
    )


def stamps(tree):
    files = (tree / "generated").rglob("*.*")
    return {str(f.relative_to(tree / "generated")): f.stat().st_mtime_ns for f in files}


def rewritten_by(tree, *options):
    for path in (tree / "generated").rglob("*.*"):
        os.utime(path, ns=(0, 0))
    assert generate(tree, *options).returncode == 0
    return {name for name, stamp in stamps(tree).items() if stamp}


@pytest.fixture
def tree(tmp_path):
    """A generated copy of the project with two small families."""
    for folder in ("generator", "templates"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    for module in (tmp_path / "generator/families").glob("*.py"):
        if module.stem not in ("__init__", "copy", "shuffle"):
            module.unlink()
    assert generate(tmp_path).returncode == 0
    return tmp_path


def test_output_is_the_same_in_any_folder_and_with_any_hash_seed(tmp_path):
    assert generate(ROOT, "--output", tmp_path, PYTHONHASHSEED="7").returncode == 0
    # After `make generate TILES=all` the checkout has more variants, in other units.
    files = [*tmp_path.glob("*.h"), *tmp_path.glob("src/*")]
    assert len(files) > len(ALGORITHMS)
    for path in files:
        name = path.relative_to(tmp_path)
        assert path.read_text() == (ROOT / "generated" / name).read_text(), name


def test_a_second_run_rewrites_nothing(tree):
    assert rewritten_by(tree) == set()


def test_editing_a_template_rewrites_only_its_kernels(tree):
    with open(tree / "templates/copy.c.j2", "a") as template:
        template.write("// edited\n")
    assert rewritten_by(tree) == {name for name in stamps(tree) if "src/uk_x8_copy_" in name}


def test_a_stale_list_fails_the_check_and_is_left_alone(tree):
    assert generate(tree, "--check").returncode == 0
    stale = tree / "generated/copy.h"
    stale.write_text(text := stale.read_text().rsplit("UK_KERNEL", 1)[0])
    done = generate(tree, "--check")
    assert done.returncode == 1 and "copy.h" in done.stderr and "shuffle.h" not in done.stderr
    assert stale.read_text() == text


def test_the_files_of_a_removed_family_are_removed(tree):
    (tree / "generator/families/shuffle.py").unlink()
    assert generate(tree, "--check").returncode == 1
    generate(tree)
    assert not [name for name in stamps(tree) if "shuffle" in name]


def test_all_tiles_leave_the_committed_lists_alone(tree):
    assert not [name for name in rewritten_by(tree, "--tiles", "all") if "/" not in name]


def test_the_kernel_table_is_the_expansion_of_the_lists():
    lists = "".join(path.read_text() for path in (ROOT / "generated/lists").glob("*.h"))
    listed = {name for name in re.findall(r"\buk_\w+", lists) if "_probe_" not in name}
    assert listed == set(kernels.variants())


def test_names_follow_the_grammar():
    for name, k in kernels.variants().items():
        stem = f"uk_{k.type}_{k.family}_{k.rows}x{k.columns}__{k.isa}"
        assert name == (f"{stem}_{k.strategy}" if k.strategy else stem)


@pytest.mark.parametrize("path", ALGORITHMS, ids=lambda path: path.name)
def test_algorithm_templates_hold_no_intrinsics_and_no_isa_names(path):
    assert foreign_words(path.read_text()) == []


@pytest.mark.parametrize(
    "line",
    [
        "x = _mm256_add_ps(a, b);",
        "__m512i sum;",
        "x = vaddq_f32(a, b);",
        "uint8x16_t v;",
        '{% if isa.name == "avx2" %}',
        '{% if "-mfma" in isa.flags %}',
    ],
)
def test_the_search_for_them_finds_each_kind(line):
    assert foreign_words(line)
