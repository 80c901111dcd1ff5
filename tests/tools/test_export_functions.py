"""`ukern export MODEL.onnx` and `ukern.export`: the folder is built, and called through ctypes and from C."""

import ctypes
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx.parser
import pytest
from exporting import HOSTILE, SHAPES, STRICT, library_outputs, run, save_mixed_model

import ukern
from ukern import Quant
from ukern.export import library
from ukern.export.weights import Weights, spanned
from ukern.harness import cli
from ukern.harness.bench.exported.models import bound
from ukern.harness.memory import random_array

pytestmark = pytest.mark.host


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """The folder of the model, which is built, and the model's inputs."""
    folder = tmp_path_factory.mktemp("a model")
    inputs = save_mixed_model(folder / "model.onnx")
    assert cli.run(["export", str(folder / "model.onnx"), *SHAPES, "-o", str(folder)]) == 0
    run("make", STRICT, cwd=folder)
    return folder, inputs


def called(folder, inputs, like, name="model"):
    outputs = [np.full_like(y, 99) for y in like]
    status = bound(folder / f"lib{name}.so", [*inputs, *outputs], name)()
    return status, [y.tobytes() for y in outputs]


def test_a_model_gives_the_librarys_bits_from_any_number_of_threads(mixed):
    folder, inputs = mixed
    expected = library_outputs(folder / "model.onnx", inputs)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: called(folder, inputs.values(), expected), range(40)))
    assert results == [(0, [y.tobytes() for y in expected])] * 40


def test_it_holds_the_kernels_that_it_uses_and_no_state(mixed):
    folder, inputs = mixed
    plan = ukern.plan(ukern.load(folder / "model.onnx"), *inputs.values(), threads=1)
    assert any("winograd" in name for name in plan.kernels)
    defined = run("nm", "--defined-only", "--extern-only", folder / "libmodel.a")
    assert set(re.findall(r" model_(uk_\w+__\w+)", defined)) == set(plan.kernels)
    assert not re.findall(r"^\w+ \w (?!model_)\w+", defined, re.MULTILINE)
    assert not re.search(
        "alloc|free|pthread|Py", run("nm", "--undefined-only", folder / "libmodel.a")
    )
    sections = run("size", "-A", folder / "libmodel.a")
    assert set(re.findall(r"^\.t?(?:data|bss)(?!\.rel\.ro)\S* +(\d+)", sections, re.MULTILINE)) == {
        "0"
    }


@pytest.mark.parametrize("index", [50, -51, 2**62])
def test_a_bad_index_is_a_status_whose_text_names_the_node(mixed, index):
    folder, inputs = mixed
    like, image, indices = library_outputs(folder / "model.onnx", inputs), *inputs.values()
    status, _ = called(folder, [image, np.where(indices == indices[1, 3], index, indices)], like)
    text = ctypes.CDLL(folder / "libmodel.so").model_status_text
    text.restype = ctypes.c_char_p
    assert status == 32 and repr(f"lookup {HOSTILE}") in text(status).decode()


def test_a_null_argument_is_a_status(mixed):
    assert ctypes.CDLL(mixed[0] / "libmodel.so").model_run(*[None] * 5) == 2


def test_main_runs_it_on_files_and_times_it(mixed):
    folder, inputs = mixed
    for index, array in enumerate(inputs.values()):
        array.tofile(folder / f"{index}.bin")
    first = library_outputs(folder / "model.onnx", inputs)[0].flat[0]
    shown = run(folder / "main", folder / "0.bin", folder / "1.bin")
    assert shown.startswith(f"__proto__: {first:g} ") and shown.endswith(" ms a call\n")
    with pytest.raises(AssertionError, match="must have exactly 21504 bytes"):
        run(folder / "main", folder / "1.bin", folder / "1.bin")


@pytest.mark.skipif(not shutil.which("clang"), reason="needs clang")
def test_two_exports_link_into_one_program(mixed, tmp_path):
    """The second has the same drivers and some of the same kernels, and is built by clang."""
    weights = ukern.pack(np.ones((16, 48), "f4"))
    ukern.export(
        ukern.plan(ukern.matmul, np.ones((9, 16), "f4"), weights), tmp_path, name="product"
    )
    run("make", "CC=clang", STRICT, "libproduct.a", cwd=tmp_path)
    (tmp_path / "both.cc").write_text("""
        #include <vector>
        #include "model.h"
        #include "product.h"
        int main() {
          std::vector<float> a(PRODUCT_IN_A_COUNT, 2), c(PRODUCT_OUT_RESULT_COUNT);
          std::vector<char> workspace(product_workspace_bytes() + model_workspace_bytes());
          return product_run(a.data(), c.data(), workspace.data() + 1) || c.back() != 32;
        }""")
    both = "-Wl,--whole-archive", "libproduct.a", mixed[0] / "libmodel.a", "-Wl,--no-whole-archive"
    run("c++", "-I", mixed[0], "both.cc", *both, "-o", "both", cwd=tmp_path)
    run(tmp_path / "both")


def floats(*shape):
    return random_array(shape, "f4", len(shape))


def calls():
    codes, scales = random_array((9, 40), "u1"), np.linspace(0.01, 0.02, 20)
    right, bias = random_array((40, 20), "i1", 1), np.arange(20, dtype="i4")
    quants = Quant(0.02, 3), Quant(scales), Quant(2.0, 100)
    return {
        "strided": (ukern.transpose, [floats(30, 40).astype(">f4")[::-2].T], {}),
        "block weights": (ukern.matmul, [floats(3, 64), ukern.pack(floats(64, 40), bits=4)], {}),
        "quants": (ukern.qmatmul, [codes, ukern.pack(right), *quants], {"bias": bias}),
        "no weight": (ukern.layer_norm, [floats(5, 33), None, floats(33)], {}),
        "empty": (ukern.softmax, [floats(0, 4)], {}),
        "convolution": (ukern.Conv2d(floats(8, 3, 3, 3), stride=2), [floats(2, 3, 9, 9)], {}),
    }


@pytest.mark.parametrize("name", calls())
def test_a_plan_becomes_a_function_of_its_dense_arrays(name, tmp_path):
    operator, args, options = calls()[name]
    ukern.export(ukern.plan(operator, *args, **options), str(tmp_path), name="it")
    run("make", STRICT, "libit.so", cwd=tmp_path)
    given = [a for a in (*args, *options.values()) if isinstance(a, np.ndarray)]
    arrays = [np.ascontiguousarray(a, a.dtype.newbyteorder("=")) for a in given]
    expected = operator(*args, **options, threads=1)
    expected = expected.astype(expected.dtype.newbyteorder("="))
    assert called(tmp_path, arrays, [expected], "it") == (0, [expected.tobytes()])


def test_outputs_may_repeat_or_be_an_input_or_a_constant(command, tmp_path):
    source = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        odd (float16[2] x, bool[past] empty, float scalar)
            => (float y, float y, float16[2] x, bool[past] empty, int64[1] size) {
            y = Neg(scalar)
            size = Shape(x)
        }""")
    onnx.save(source, tmp_path / "odd.onnx")
    assert command("export", tmp_path / "odd.onnx", "--shape", "past=0", "-o", tmp_path)[0] == 0
    run("make", STRICT, cwd=tmp_path)
    run(tmp_path / "main")
    inputs = [np.float16([1, 2]), np.empty(0, bool), np.array(3, "f4")]
    expected = [-inputs[2], -inputs[2], *inputs[:2], np.int64([2])]
    assert called(tmp_path, inputs, expected) == (0, [y.tobytes() for y in expected])


def test_a_folder_may_start_from_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    ukern.export(ukern.plan(ukern.softmax, floats(2, 3)), "~/a folder")
    assert (tmp_path / "a folder/model.h").exists()


def test_a_bias_that_could_overflow_is_a_status(tmp_path):
    a, bias = np.ones((2, 2), "u1"), np.zeros(2, "i4")
    ukern.export(ukern.plan(ukern.qmatmul, a, a, bias=bias), tmp_path)
    run("make", STRICT, "libmodel.so", cwd=tmp_path)
    like = [np.full((2, 2), 2, "i4")]
    assert called(tmp_path, [a, a, bias], like) == (0, [like[0].tobytes()])
    assert called(tmp_path, [a, a, bias + (2**31 - 9)], like)[0] == 3


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ((), "'int' ('batch', 16, 12, 'width')"),
        (("--shape", "batch=2"), "'int' (2, 16, 12, 'width')"),
        (("--shape", "heigth=2"), "['batch', 'width']"),
        (("--shape", "int=2,15,12,14"), "must have shape"),
        ((*SHAPES, "--name", "my model"), "a letter"),
        ((*SHAPES, "--name", "uk"), "is taken"),
        ((*SHAPES, "--isa", "neon,avx2"), "no one CPU"),
        ((*SHAPES, "--tuned"), "for variants"),
    ],
)
def test_what_cannot_be_exported_is_named_and_writes_nothing(
    command, mixed, tmp_path, arguments, named
):
    status, _, errors = command(
        "export", mixed[0] / "model.onnx", *arguments, "-o", tmp_path / "out"
    )
    assert status == 2 and named in errors and not (tmp_path / "out").exists()


def test_too_many_weights_are_refused(command, mixed, tmp_path, monkeypatch):
    monkeypatch.setattr(library, "MOST_BYTES", 1000)
    status, _, errors = command("export", mixed[0] / "model.onnx", *SHAPES, "-o", tmp_path)
    assert status == 2 and "bytes of weights" in errors and not list(tmp_path.iterdir())


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_an_export_replaces_its_like_and_nothing_else(command, mixed, tmp_path):
    def export(folder, *arguments):
        return command("export", mixed[0] / "model.onnx", *arguments, "-o", tmp_path / folder)

    assert export("fresh", *SHAPES)[0] == export("used", *SHAPES, "--isa", "wasm")[0] == 0
    shutil.copy(tmp_path / "fresh/main.c", tmp_path / "used/mine.c")
    assert export("used", "--shape", "batch=2", "--shape", "width=14")[0] == 0
    before = contents(tmp_path / "used")
    assert before == contents(tmp_path / "fresh") | {"mine.c": before["main.c"]}
    assert "another name" in export("used", *SHAPES, "--name", "other")[2]
    assert "another name" in command("export", "--filter", "qadd", "-o", tmp_path / "used")[2]
    assert contents(tmp_path / "used") == before


@pytest.mark.parametrize("isa", ["avx512bf16", "neoni8mm", "sse41", "scalar"])
def test_any_isa_is_planned_and_packed_from_this_host(command, mixed, tmp_path, isa):
    assert command("export", mixed[0] / "model.onnx", *SHAPES, "--isa", isa, "-o", tmp_path)[0] == 0
    used = set(re.findall(r"_fn uk_\w+__([a-z0-9]+)", (tmp_path / "uk_jobs.c").read_text()))
    wanted = {"avx512bf16": "avx512vnni"}.get(isa, isa)
    assert wanted in used and not used & {"neon" if "neon" not in isa else "sse41", "wasm"}


def test_constants_of_any_strides_are_stored_once():
    array, weights = np.arange(24, dtype="i2").reshape(4, 6), Weights()
    view = array[::-2, 1::2]
    places = [weights.place(a) for a in (view, array, array.T, np.array(7, "i2"), array[:0])]
    data = b"".join(weights.chunks("title"))
    assert len(data) == weights.size and places[1] == places[2]
    assert (np.ndarray(view.shape, "i2", data, places[0], view.strides) == view).all()
    assert np.ndarray((), "i2", data, places[3]) == 7 and spanned(array[:0])[0].size == 0


def test_export_is_both_a_package_and_a_function(python):
    script = """
        import ukern.export.sources
        from ukern import export
        try:
            export(None, "folder")
        except TypeError as error:
            print(error)
    """
    assert "ukern.plan" in python(script)


def test_the_benchmark_of_exports_reports_both_sides(command, model_file):
    status, output, _ = command("exports", model_file)
    assert status == 0 and "× the library" in output and "KiB of code" in output
