"""A wheel that `make test-wheel` has installed with no extras, used from outside the checkout."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ENVIRONMENT = Path(os.environ["UKERN_INSTALLED"])
[SITE] = ENVIRONMENT.glob("lib/python*/site-packages")


@pytest.fixture
def run(tmp_path):
    def run(program, *arguments, status=0):
        # With nothing else on the PATH there is no compiler to lean on.
        environment = os.environ | {"PATH": str(ENVIRONMENT / "bin"), "PYTHONPATH": ""}
        done = subprocess.run(
            [ENVIRONMENT / "bin" / program, *arguments],
            env=environment, cwd=tmp_path, capture_output=True, text=True,
        )  # fmt: skip
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    return run


def test_it_installs_one_typed_package():
    [record] = SITE.glob("ukern-*.dist-info/RECORD")
    folders = {line.split("/")[0] for line in record.read_text().splitlines()}
    assert folders == {"ukern", record.parent.name, ".."}  # the last holds the command
    assert (SITE / "ukern/py.typed").is_file()
    assert (record.parent / "licenses/LICENSE").is_file()


def test_it_has_a_manylinux_tag_and_needs_no_other_library():
    [wheel] = SITE.glob("ukern-*.dist-info/WHEEL")
    assert "Tag: cp311-abi3-manylinux_" in wheel.read_text() and not list(SITE.glob("ukern.libs/*"))


def test_inspect_names_the_program_that_it_lacks_and_then_works(run):
    assert "C compiler" in run("ukern", "inspect", "uk_f32_gemm_4x2__scalar", status=2)
    command = ENVIRONMENT / "bin/ukern", "inspect", "uk_f32_dot_5x4__neon"
    assert (
        "fmla"
        in subprocess.run(command, cwd="/", capture_output=True, text=True, check=True).stdout
    )


def test_the_library_works(run):
    script = "import ukern; print(ukern.__file__, ukern.transpose([[1, 2]]).tolist())"
    assert run("python", "-c", script) == f"{SITE}/ukern/__init__.py [[1], [2]]\n"


def test_it_has_every_variant_of_the_checkout(run):
    listed = (Path(__file__).parents[2] / "generated").glob("*.h")
    words = {word for path in listed for word in path.read_text().split(", ")}
    expected = {word for word in words if word.startswith("uk_") and "_probe_" not in word}
    assert {row["name"] for row in json.loads(run("ukern", "list", "--json"))} == expected


def test_info_bench_and_tune_need_no_extra(run, tmp_path):
    assert "ISAs in use" in run("ukern", "info")
    run("ukern", "bench", "--filter", "x32.*/64$", "--json", "times.json")
    assert json.loads((tmp_path / "times.json").read_text())["benchmarks"]
    run("ukern", "tune", "--filter", "transpose/x32/64", "--budget", "1")


def test_it_exports_the_c_of_any_isa(run, tmp_path):
    for isa in ("neon", "avx2"):
        run("ukern", "export", "--filter", "x32_transpose", "--isa", isa, "-o", isa)
        assert list((tmp_path / isa).rglob(f"uk_x32_transpose_*__{isa}.c"))
    run("ukern", "export", "--filter", "x32_transpose|f32_gemm", "--isa", "scalar", "-o", "scalar")
    subprocess.run(["make", "-C", tmp_path / "scalar"], check=True)


@pytest.mark.parametrize("name", ["harness", "export"])
def test_it_has_the_data_files(name):
    folder = Path(__file__).parents[2] / "ukern" / name
    data = [path for path in folder.rglob("*.*") if path.suffix not in (".py", ".pyc")]
    assert data
    assert not [p for p in data if not (SITE / "ukern" / name / p.relative_to(folder)).exists()]


@pytest.mark.parametrize(
    "command, extra",
    [(["fuzz"], "fuzz"), (["bench", "--filter", "x32/64$", "--html", "page.html"], "plots")],
)
def test_a_missing_extra_is_named(run, command, extra):
    assert extra in run("ukern", *command, status=2).partition("ukern: ")[2]
