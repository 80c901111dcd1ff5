"""A whole model as C against the library, or as WebAssembly against ONNX Runtime Web."""

import ctypes
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import numpy as np

import ukern
from ukern.core.arrays import UINT8, Array, address
from ukern.core.methods import DEFAULT_METHOD
from ukern.export.function import of_model
from ukern.export.library import write_library
from ukern.export.parameters import parameters
from ukern.export.targets import target_of
from ukern.networks.bounds import DEFAULT_MAX_BYTES

from ...operators.network import listed
from ...operators.networks.inputs import Given, inputs_for
from ...trial import Mismatch, largest_finite
from ..figures import Figure
from ..measuring import OWN
from ..timing import in_python, race
from .building import make, output_of

LIBRARY, WEB = "the library", "ONNX Runtime Web"
SCRIPT = Path(__file__).with_name("race.mjs")
FRESH_PROCESSES = 3


def bound(library: Path, arrays: Sequence[Array], name: str = "model") -> Callable[[], int]:
    """An exported function on these inputs and outputs, with a workspace of its own."""
    loaded = ctypes.CDLL(str(library))
    size, run = loaded[f"{name}_workspace_bytes"], loaded[f"{name}_run"]
    size.restype = ctypes.c_size_t
    held = (*arrays, np.full(size(), 0xFF, UINT8))
    pointers = [ctypes.c_void_p(address(array)) for array in held]
    return lambda held=held: int(run(*pointers))  # type: ignore[misc]


def _native(model: ukern.Model, inputs: list[Array], folder: Path) -> Iterator[Figure]:
    expected = listed(model(*inputs))
    outputs = [np.empty_like(y) for y in expected]
    run = bound(folder / "libmodel.so", [*inputs, *outputs])
    if run() or [y.tobytes() for y in outputs] != [y.tobytes() for y in expected]:
        raise Mismatch("the export does not give the library's bits")
    timers = {OWN: in_python(run), LIBRARY: in_python(lambda: model(*inputs))}
    yield Figure("a call", {name: t.median for name, t in race(timers, 27, fills_l3=True).items()})


def _in_node(model: ukern.Model, inputs: list[Array], folder: Path, path: str) -> Iterator[Figure]:
    def report(*names: str) -> Any:
        return json.loads(output_of("node", SCRIPT, folder, path, *names))

    for index, array in enumerate(inputs):
        array.tofile(folder / f"input{index}.bin")
    names, exact = (OWN, WEB), listed(model(*inputs))[0].ravel()
    yield Figure("a call", {name: median(own["samples"]) for name, own in report(*names).items()})
    firsts = [{n: report(n)[n]["first"] for n in names} for _ in range(FRESH_PROCESSES)]
    yield Figure("a first result", {n: median(times[n] for times in firsts) for n in names})
    gaps = {n: np.fromfile(folder / f"{n}.bin", exact.dtype).astype(float) - exact for n in names}
    shares = {n: float(np.abs(gap).max()) / (largest_finite(exact) or 1) for n, gap in gaps.items()}
    yield Figure("error, against the library", shares, True)


def figures(path: str, given: Given, is_wasm: bool, folder: Path) -> tuple[int, list[Figure]]:
    """With the bytes of the code, which are all but the weights'."""
    from ukern.networks.onnx.importer import read

    model = ukern.load(path, threads=1)
    inputs = [np.array(x) for x in inputs_for(model.inputs, given)]
    shapes = {port.name: x.shape for port, x in zip(model.inputs, inputs, strict=True)}
    start, target = perf_counter(), target_of(["wasm"]) if is_wasm else None
    function = of_model(read(path, DEFAULT_MAX_BYTES), shapes, target, DEFAULT_METHOD)
    write_library(function, folder, "model", is_wasm)
    make(folder)
    built = Figure("exporting and building", {OWN: perf_counter() - start})
    if not is_wasm:
        whole, weights = ((folder / n).stat().st_size for n in ("libmodel.so", "model.weights"))
        return whole - weights, [*_native(model, inputs, folder), built]
    ports = [p.as_json() for p in parameters(function) if p.is_input]
    (folder / "inputs.json").write_text(json.dumps(ports))
    return (folder / "model.wasm").stat().st_size, [*_in_node(model, inputs, folder, path), built]
