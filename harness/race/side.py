"""One side of a race: `python -P side.py ROOT SHARED` serves the build whose package is in ROOT.

Each line of input is a JSON list, a method of `Server` and its arguments, and gets one line back.
This file runs against any commit, so it uses only the public API and that build's catalogue.
"""

import gc
import json
import os
import random
import sys
import traceback
import zlib
from collections.abc import Callable, Iterator
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec, spec_from_file_location
from itertools import repeat
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

Entry = tuple[str, str, Callable[[], Any], str | None]


def _import_ukern(root: Path) -> Any:
    """By its file: an editable install's finder goes before `sys.path`, and would give the checkout."""
    spec = spec_from_file_location("ukern", root / "ukern/__init__.py")
    assert spec and spec.loader
    package = sys.modules["ukern"] = module_from_spec(spec)
    sys.meta_path.insert(0, PathFinder)
    spec.loader.exec_module(package)
    return package


def _catalogue(root: Path) -> tuple[Iterator[Entry], Callable[[Any], Callable[[int], float]]]:
    if (root / "ukern/harness/race/catalogue.py").exists():
        catalogue = import_module("ukern.harness.race.catalogue")
        return catalogue.calls(), catalogue.in_c
    return _calls_of_version_1(), import_module("ukern.harness.timing").in_c


def _calls_of_version_1() -> Iterator[Entry]:
    """It has no catalogue. These are its module names, whatever today's may be."""
    families = import_module("ukern.harness.families")
    for k in import_module("ukern.core.kernels").variants().values():
        for c in families.family(k.family).cases(k) if k.supported else ():
            yield c.name, f"{k.family}/{k.type} variants", c.build, k.name
    for standard in families.defining("standard").values():
        yield from ((c.name, c.group, c.build, None) for c in standard())


def _digest(array: Any) -> int:
    return zlib.crc32(array.ravel("K").view(np.uint8))


def _describe(value: Any, contents: bool) -> list[Any]:
    if isinstance(value, np.ndarray):
        return [value.shape, value.strides, value.dtype.str, contents and _digest(value)]
    if isinstance(value, int | float | tuple):
        return [repr(value)]
    return [repr(getattr(value, name, None)) for name in ("shape", "scale", "zero_point")]


def _from_python(plan: Any) -> Callable[[int], float]:
    def timer(iterations: int) -> float:
        start = perf_counter()
        for _ in repeat(None, iterations):
            plan()
        return perf_counter() - start

    return timer


class Server:
    def __init__(self, root: Path, shared: Path) -> None:
        self.ukern, self.shared = _import_ukern(root), shared
        entries, self.in_c = _catalogue(root)
        self.entries = {f"{e[3]}/{e[0]}" if e[3] else e[0]: e for e in entries}
        self.padding: list[Any] = []
        self.model: Path | None = None
        self.used: set[object] = set()

    def names(self) -> dict[str, tuple[str, str]]:
        """Each call's list and case. Calls that agree in both take the same arguments."""
        return {name: (group, case) for name, (case, group, _, _) in self.entries.items()}

    def _file(self, name: str, suffix: str) -> Path:
        return self.shared / f"{name.encode().hex()}.{suffix}"

    def _drop(self) -> None:
        """Frees the last plan, and moves whatever the heap hands out next."""
        self.planned: Any = None
        self.timer: Any = None
        self.padding = [np.empty(random.randrange(1024, 8192), np.uint8) for _ in range(3)]

    def build(self, name: str) -> bool:
        """Makes a call's arguments. Says whether it is a network, which `share` must then give."""
        self._drop()
        self.operator: Any = None
        self.args: Any = ()
        self.kwargs: dict[str, Any] = {}
        self.onnx: Any = None
        gc.collect(0)
        self.model = self._file(name, "onnx")
        if self.model.exists():
            self.args = tuple(np.load(self._file(name, "npz")).values())
            return False
        trial, self.model = self.entries[name][2](), None
        self.operator, self.args, self.kwargs = trial.operator, trial.args, trial.kwargs
        self.onnx = getattr(trial, "onnx", None)
        return self.onnx is not None

    def share(self, name: str) -> None:
        """Writes the network just built, so that both sides load one file and the same inputs."""
        np.savez(self._file(name, "npz"), *self.args)
        self._file(name, "onnx").write_bytes(self.onnx().SerializeToString())

    def arguments(self) -> list[Any]:
        """Tells whether two sides were given the same work."""
        given = [_describe(value, True) for value in self.args]
        return [*given, _describe(self.kwargs.get("out"), False)]

    def plan(self, name: str) -> dict[str, float]:
        """The seconds that it took, without the imports of an operator's first use."""
        kind = "model" if self.model else getattr(self.operator, "__name__", type(self.operator))
        if kind not in self.used:
            self.used.add(kind)
            self.plan(name)
        self._drop()
        kernel, seconds = self.entries[name][3], {}
        if self.model:
            start = perf_counter()
            self.operator = self.ukern.load(self.model)
            seconds["load"] = perf_counter() - start
        plan, start = self.ukern.plan, perf_counter()
        self.planned = plan(self.operator, *self.args, **self.kwargs, kernel=kernel, threads=1)
        seconds["plan"] = perf_counter() - start
        self.timer = self.in_c(self.planned) if kernel else _from_python(self.planned)
        return seconds

    def result(self) -> tuple[bool, list[Any]]:
        """Whether the result must keep its bits, and a digest of them."""
        out = self.kwargs.get("out")
        if out is not None and not any(out is value for value in self.args):
            out[...] = 0  # or a variant that writes nothing would show the last one's result
        result = self.planned()
        arrays = [result] if isinstance(result, np.ndarray) else list(result)
        exact = all(array.dtype.kind in "iu" for array in arrays)
        if self.model:  # an 8-bit network hands its integers back as floats
            contents = self.model.read_bytes()
            exact = b"QuantizeLinear" in contents and b"DynamicQuantizeLinear" not in contents
        return exact, [[a.shape, a.dtype.str, _digest(np.ascontiguousarray(a))] for a in arrays]

    def time(self, warm: int, iterations: int) -> float:
        """The seconds for one iteration, after `warm` untimed ones."""
        self.timer(warm)
        return float(self.timer(iterations) / iterations)


def main() -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # whatever a build prints is not a reply
    server = Server(*map(Path, sys.argv[1:3]))
    gc.disable()  # a collection would fall into one side's planning
    for line in sys.stdin:
        method, *args = json.loads(line)
        try:
            reply = {"value": getattr(server, method)(*args)}
        except Exception as error:
            reply = {"error": traceback.format_exception_only(error)[-1].strip()}
        print(json.dumps(reply), file=replies)


if __name__ == "__main__":
    main()
