"""An ONNX node in plain Python."""

from typing import Any, NamedTuple

from ..graph import Name


class Operation(NamedTuple):
    op: str  # with its domain in front, unless that is the standard one
    inputs: tuple[Name, ...]  # "" where one is left out
    output: Name
    attrs: dict[str, Any]  # a reader pops what it has understood; anything left is refused
    label: str

    def input(self, index: int) -> Name:
        return self.inputs[index] if index < len(self.inputs) else ""

    def expect(self, attribute: str, *allowed: Any) -> Any:
        """Pops an attribute whose default is the first of the values that are supported."""
        value = self.attrs.pop(attribute, allowed[0])
        if value not in allowed:
            raise ValueError(f"{attribute}={value!r} is not supported")
        return value
