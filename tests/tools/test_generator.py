import ctypes
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

from ukern._native import ffi
from ukern.core import cpu, kernels
from ukern.core.target import host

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


def with_candidates(tree, family, rows):
    """Generates that family alone, with candidates added to each of its tables."""
    for module in (tree / "generator/families").glob("[a-z]*.py"):
        module.unlink()
    text = (ROOT / f"generator/families/{family}.py").read_text()
    added = f"\nTILES = {{kind: row._replace(candidates={rows}) for kind, row in TILES.items()}}\n"
    (tree / f"generator/families/{family}.py").write_text(text + added)
    return generate(tree)


@pytest.mark.parametrize(
    ("family", "tile", "reason"),
    [
        ("gemm", (14, 4), "vector registers, and there are 16"),
        ("gemm", (0, 2), "whole numbers from 1"),
        ("dot", (9, 8), "needs 74 vector registers"),
        ("dot", (2, 3), "a multiple of four"),
        ("pack", (6, 1), "whole groups of K"),
        ("transpose", (128, 1, 1), "no more than a vector"),
    ],
)
def test_a_tile_that_cannot_work_is_refused_with_the_reason(tree, family, tile, reason):
    done = with_candidates(tree, family, [tile])
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "cannot work on" in done.stderr and reason in done.stderr


def test_a_table_holds_two_tiles_of_one_width(tree):
    assert with_candidates(tree, "gemm", [(3, 1), (5, 1)]).returncode == 0
    assert {"uk_f32_gemm_3x8__avx2", "uk_f32_gemm_5x8__avx2", "uk_f32_gemm_8x8__avx2"} <= {
        path.stem for path in (tree / "generated/src").iterdir()
    }


def test_only_adds_the_tiles_that_match(tree):
    before = stamps(tree).keys()
    assert generate(tree, "--tiles", "all", "--only", "copy.*avx2").returncode == 0
    added = [name for name in stamps(tree).keys() - before if name.startswith("src/")]
    assert added and all(re.search("copy.*avx2", name) for name in added)


def test_every_seeded_fault_fits_its_file():
    for name, fault in tomllib.loads((ROOT / "tests/faults/faults.toml").read_text()).items():
        assert (ROOT / fault["file"]).read_text().count(fault["old"]) == 1, name


def test_a_kernels_source_is_indented_by_its_braces(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from generator.layout import laid_out

    source = "void f(void) {\n      for (;;)\nif (x)\ng(); // {\n  \nh(1,\n2);\n }\n"
    expected = "void f(void) {\n  for (;;)\n    if (x)\n      g(); // {\n  h(1,\n    2);\n}\n"
    assert laid_out(source) == expected


def one_gemm(tree, format, rows, vectors):
    """Builds that tile for this CPU. Returns its columns, and a function of uk_gemm_args' fields."""
    isa = host().best("gemm", format)[0].isa
    shutil.copy(ROOT / "generator/families/gemm.py", tree / "generator/families")
    with open(tree / "generator/families/gemm.py", "a") as module:
        module.write(
            f"variants = lambda wide: [m.variant('gemm', ({rows}, {vectors} * m.lanes))"
            f" for m in arithmetics() if (m.format.name, m.isa.name) == {format, isa}]"
        )
    assert generate(tree).returncode == 0
    [source] = (tree / "generated/src").glob("uk_*_gemm_*.c")
    flags = cpu.isas()[isa].flags.split()
    subprocess.run(
        ["cc", "-O1", "-shared", "-fPIC", *flags, source, "-o", tree / "k.so"], check=True
    )

    def call(**fields):
        arrays = {k: ffi.from_buffer(v) for k, v in fields.items() if isinstance(v, np.ndarray)}
        offsets = ffi.new("ptrdiff_t[1]")
        plain = {"segments": 1, "a_offsets": offsets, "a_width": 2**62}
        args = ffi.new("uk_gemm_args *", fields | arrays | plain)
        ctypes.CDLL(tree / "k.so")[source.stem](ctypes.c_void_p(int(ffi.cast("size_t", args))))

    return int(re.search(r"x(\d+)__", source.stem)[1]), call


@pytest.mark.parametrize("vectors", [5, 7, 9])
def test_an_8_bit_tile_of_any_width_requantises(tree, vectors):
    nr, gemm = one_gemm(tree, "u8s8", 2, vectors)
    random = np.random.default_rng(vectors)
    a, b = random.integers(0, 256, (3, 4), "u1"), random.integers(-128, 128, (nr, 4), "i1")
    scales = random.uniform(0.001, 0.005, nr).astype("f4")
    centred = host().best("gemm", "u8s8")[0].strategy == "centred"
    sums = a.view("i1" if centred else "u1").astype("f4") @ b.T.astype("f4")
    for n in nr, nr - 1, 3:
        c = np.zeros((3, nr), "u1")
        gemm(
            m=3, n=n, k=4, a=a, a_stride=4, b=b, c=c, c_stride=nr,
            scales=scales, zero=100, low=5, high=250,
        )  # fmt: skip
        expected = np.clip(np.rint(sums * scales) + 100, 5, 250)
        np.testing.assert_array_equal(c, expected * (np.arange(nr) < n))


@pytest.mark.parametrize(("format", "right"), [("f32", "f4"), ("f16", "f2")])
def test_a_new_value_of_the_enum_becomes_an_epilogue(tree, format, right):
    header = tree / "templates/signatures.h"
    header.write_text(header.read_text().replace("UK_CLAMP,", "UK_HALF = 99, UK_CLAMP = 1,"))
    rows, half = tree / "templates/epilogue.j2", '"half": "vf_mul({x}, vf_splat(0.5f))", '
    rows.write_text(rows.read_text().replace('"hardswish": ', half + '"hardswish": '))
    nr, gemm = one_gemm(tree, format, 1, 2)
    b, c = np.linspace(-4, 4, nr, dtype=right), np.zeros(nr, "f4")
    gemm(m=1, n=nr, k=1, a=np.float32([2]), b=b, c=c, activation=99)
    np.testing.assert_array_equal(c, b)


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
