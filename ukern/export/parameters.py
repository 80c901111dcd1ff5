"""The arrays of an exported function, as its header, its `main` and its script describe them."""

from math import prod
from typing import Any, NamedTuple

from ..core.bfloat16 import is_bfloat16
from ..core.views import View
from .function import Function
from .text import identifiers, quoted

# By the name of a dtype: the type in C, and the array in JavaScript. Floats of 16 bits pass as their bits.
TYPES = {
    "float32": ("float", "Float32Array"), "float64": ("double", "Float64Array"),
    "float16": ("uint16_t", "Uint16Array"), "bfloat16": ("uint16_t", "Uint16Array"),
    "bool": ("uint8_t", "Uint8Array"),
    **{
        f"{kind}{bits}": (f"{kind}{bits}_t", f"{'Big' * (bits == 64)}{kind.title()}{bits}Array")
        for kind in ("int", "uint") for bits in (8, 16, 32, 64)
    },
}  # fmt: skip


class Parameter(NamedTuple):
    name: str  # the user's
    identifier: str
    view: View
    is_input: bool

    @property
    def length(self) -> int:
        return prod(self.view.shape)

    @property
    def type(self) -> str:
        dtype = self.view.dtype
        if is_bfloat16(dtype):
            return "bfloat16"
        return dtype.name if dtype.name in TYPES else f"{dtype.itemsize} bytes each"

    @property
    def declaration(self) -> str:
        return f"{'const ' * self.is_input}{TYPES.get(self.type, ('void',))[0]} *{self.identifier}"

    def documented(self, width: int) -> str:
        shape = list(self.view.shape)
        return f"//     {self.identifier:{width}}  {self.type} {shape}  {quoted(self.name)}\n"

    def as_row(self) -> str:
        """Of the table in main.c."""
        sizes = f"{self.length}, {self.view.dtype.itemsize}"
        return f"{{{quoted(self.name)}, {sizes}, {int(self.type == 'float32')}}}"

    def as_json(self) -> dict[str, Any]:
        array = TYPES[self.type][1]
        return {"name": self.name, "shape": self.view.shape, "dtype": self.type, "array": array}


def parameters(f: Function) -> list[Parameter]:
    return [
        Parameter(name, identifier, view, named is f.inputs)
        for prefix, named in (("in_", f.inputs), ("out_", f.outputs))
        for (name, view), identifier in zip(
            named, identifiers(prefix, [name for name, _ in named]), strict=True
        )
    ]
