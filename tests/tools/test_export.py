"""`ukern export`, and `make NAME.s`: what they write is compiled, and run from C."""

import json
import platform
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from exporting import run

import ukern
from ukern.core import kernels, tuning
from ukern.core.target import host
from ukern.export import sources

ROOT = Path(__file__).parents[2]
STRICT = "-O1 -Wall -Wextra -pedantic -Werror"
WHOLE = "transpose", "qadd", "gemm", "dot"  # the families that the C program runs

pytestmark = pytest.mark.host


def exported(folder):
    return {path.stem for path in folder.glob("uk_*__*.c")}


def check_from_c(folder, compiler, emulator):
    """Builds an export, and runs each of its variants through export_caller.c."""
    run("make", f"CC={compiler}", f"CFLAGS={STRICT}", cwd=folder)
    library, program = folder / "libukern_kernels.a", folder / "caller"
    assert not re.search("alloc|free|pthread|Py", run("nm", "--undefined-only", library))
    inputs = ROOT / "tests/tools/export_caller.c", library, "-lm", "-static"
    run(compiler, "-std=c11", *STRICT.split(), "-I", folder, *inputs, "-o", program)
    whole = [name for name in exported(folder) if kernels.variants()[name].family in WHOLE]
    assert int(run(*filter(None, (emulator, program)))) == len(whole)


def sample(isa):
    """A filter for the lowest tile of each kind, which compiles fastest."""
    kinds = {
        (k.family, k.type, k.strategy if k.family == "qadd" else ""): k.name
        for k in sorted(kernels.variants().values(), key=lambda k: (-k.rows, -k.columns))
        if k.isa == isa and k.family in WHOLE and k.type not in ("x8", "x16", "x32", "s8")
    }
    return f"^({'|'.join(kinds.values())})$"


@pytest.mark.parametrize(
    ("isa", "compiler", "emulator"),
    [
        ("scalar", "clang", None),
        ("avx2", "gcc", None),
        ("neon", "aarch64-linux-gnu-gcc", "qemu-aarch64"),
    ],
)
def test_a_c_program_gets_whole_operations(command, tmp_path, isa, compiler, emulator):
    if not all(map(shutil.which, filter(None, (compiler, emulator)))):
        pytest.skip(f"needs {compiler} and any emulator")
    if not emulator and not ukern.core.cpu.isas()[isa].usable:
        pytest.skip(f"needs {isa}")
    folder = tmp_path / "a folder"
    assert command("export", "--isa", isa, "--filter", sample(isa), "-o", folder)[0] == 0
    assert {kernels.variants()[name].isa for name in exported(folder)} == {isa}
    check_from_c(folder, compiler, emulator)


def test_tiles_of_any_width_give_right_products(command, tmp_path, monkeypatch):
    """Tiles that a developer might add: their widths do not divide the driver's block, or pass it."""
    monkeypatch.syspath_prepend(ROOT)
    pytest.importorskip("jinja2")
    from generator import products, render

    isa = host().best("gemm", "f32", "")[1].isa
    added = []
    for math in (math for math in products.arithmetics() if math.isa.name == isa):
        vectors = {"f32": (5, 192 // math.lanes + 1), "u8s8": (3, 5)}.get(math.format.name, (5,))
        added += [math.variant("gemm", (2, n * math.lanes)) for n in vectors]
        added.append(math.variant("dot", (1, 5)))
    monkeypatch.setattr(render, "collect", lambda explored=None: {"added": added})
    rendered = render.render()
    for v in added:
        model = next(k for k in kernels.family(v.family) if (k.isa, k.type) == (isa, v.type))
        own = model._replace(name=v.name, rows=v.tile[0], columns=v.tile[1])
        monkeypatch.setitem(kernels.variants(), v.name, own)
        monkeypatch.setitem(sources._paths(), f"{v.name}.c", tmp_path / f"{v.name}.c")
        (tmp_path / f"{v.name}.c").write_text(rendered[f"src/{v.name}.c"])
    # The C program needs every operation to link.
    names = {v.name for v in added} | {"uk_x8_transpose_2x2__scalar"}
    names |= {k.name for k in kernels.family("qadd") if k.name.startswith("uk_u8_qadd_1x4_")}
    assert command("export", "--filter", f"^({'|'.join(names)})$", "-o", tmp_path / "out")[0] == 0
    assert names <= exported(tmp_path / "out")
    check_from_c(tmp_path / "out", "cc", None)


def test_the_default_is_what_this_cpu_supports(command, tmp_path):
    command("export", "-o", tmp_path)
    assert exported(tmp_path) == {k.name for k in kernels.variants().values() if k.supported}
    assert set(re.findall(r"_fn (uk_\w+__\w+);", (tmp_path / "ukern_kernels.h").read_text())) == (
        exported(tmp_path)
    )


def test_the_header_holds_the_contract_of_each_template(command, tmp_path):
    command("export", "--filter", "qadd", "-o", tmp_path)
    contract = (ROOT / "templates/qadd.c.j2").read_text().splitlines()[0].removeprefix("{# ")
    assert f"// {contract}" in (tmp_path / "ukern_kernels.h").read_text()


@pytest.mark.parametrize(
    ("isa", "base", "own"),
    [("avx512vbmi", "avx512", "x8_lookup"), ("avxvnni", "avx2", "u8s8_stream")],
)
def test_an_extension_brings_the_variants_of_the_isa_that_it_extends(
    command, tmp_path, isa, base, own
):
    command("export", "--isa", isa, "--filter", f"{own}|u8_qadd", "-o", tmp_path)
    found = {kernels.variants()[name] for name in exported(tmp_path)}
    kinds = {(f"{k.type}_{k.family}", k.isa) for k in found if k.family not in ("pack", "finish")}
    assert kinds == {(own, isa), ("u8_qadd", base)}
    assert {k.isa for k in found} == {isa, base}


def test_whole_operations_follow_the_librarys_choices(command, tmp_path):
    """In every class of shapes they are right, on the kernels that the library takes."""
    command(
        "export",
        "--filter",
        "x(8|24|32)_transpose|(f16|f32|u8s8)_gemm|u8_qadd_1x4_",
        "-o",
        tmp_path,
    )
    thin = ukern.plan(ukern.transpose, np.zeros((50176, 3), "f4"))
    narrow = ukern.plan(
        ukern.matmul, np.zeros((500, 99), "f4"), ukern.pack(np.zeros((99, 2), "f4"))
    )
    assert {*thin.kernels, *narrow.kernels} <= exported(tmp_path)
    run("make", f"CFLAGS={STRICT}", cwd=tmp_path)
    inputs = ROOT / "tests/tools/export_caller.c", tmp_path / "libukern_kernels.a", "-lm"
    run("cc", "-O2", "-I", tmp_path, *inputs, "-o", tmp_path / "caller")
    assert run(tmp_path / "caller", "classes") == "passed\n"


def test_tuned_gives_the_librarys_choices(command, tuning_file, tmp_path):
    x = np.zeros((32, 32), "i4")
    key, chosen = ukern.plan(ukern.transpose, x).program.decisions[0].key, "2x2__scalar"
    entries = {key: {"kernel": f"uk_x32_transpose_{chosen}"}, "gone": {"kernel": "uk_gone"}}
    tuning_file.write_text(json.dumps({"version": 1, "cpus": {tuning.cpu_key(): entries}}))
    tuning.reload()
    command("export", "--tuned", "--filter", "x32_transpose", "-o", tmp_path)
    planned = {
        ukern.plan(ukern.transpose, x, out=x.copy()).kernels[0],
        ukern.plan(ukern.transpose, np.zeros((117, 117), "i4")).kernels[0],
    }
    assert f"uk_x32_transpose_{chosen}" in planned <= exported(tmp_path)
    assert "uk_x32_transpose_4x4__scalar" not in exported(tmp_path)
    assert f"Chosen for {key}" in (tmp_path / "ukern_kernels.h").read_text()


def test_an_earlier_export_is_replaced_and_other_files_are_safe(command, tmp_path):
    (tmp_path / "Makefile").write_text("mine")
    status, _, errors = command("export", "--filter", "qadd", "-o", tmp_path)
    assert status == 2 and "Makefile" in errors
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    (tmp_path / "Makefile").rename(tmp_path / "main.c")
    for name in "uk_x8_transpose_2x2__scalar", "uk_x8_transpose_4x4__scalar":
        assert command("export", "--filter", name, "-o", tmp_path)[0] == 0
        assert exported(tmp_path) == {name} and (tmp_path / "main.c").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (("--filter", "nothing"), "nothing"),
        (("--isa", "mips"), "neondot"),
        (("--isa", "scalar", "--filter", "__avx2"), "for avx2"),
    ],
)
def test_an_empty_choice_is_an_error_and_writes_nothing(command, tmp_path, arguments, named):
    status, _, errors = command("export", *arguments, "-o", tmp_path / "out")
    assert status == 2 and named in errors and not (tmp_path / "out").exists()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="reads x86 assembly")
def test_make_shows_a_variants_assembly(tmp_path):
    (tmp_path / "generated").symlink_to(ROOT / "generated")
    (tmp_path / "sources").touch()
    name = "uk_x32_transpose_8x8__avx2"
    shown = run("make", "-f", ROOT / "make/assembly.mk", f"{name}.s", cwd=tmp_path)
    assert f"{name}:" in shown and "%ymm" in (tmp_path / f"{name}.s").read_text()
