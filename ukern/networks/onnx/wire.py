"""Takes the large tensors out of a serialised model before protobuf parses it.

Parsing would copy them, and reading them back would copy them again, which is most of a load's time.
"""

from collections.abc import Iterator

# Field numbers in onnx.proto: ModelProto.graph, GraphProto.initializer, TensorProto.raw_data.
GRAPH, INITIALIZER, RAW_DATA = 7, 5, 9
VARINT, LENGTH, FIXED_SIZES = 0, 2, {1: 8, 5: 4}
KINDS = {VARINT, LENGTH, *FIXED_SIZES}
LARGE = 16 << 10
MOST_FIELDS = 1 << 18  # past this, a loop in Python costs more than the copies


class _Unusual(Exception):
    """Leaves the whole file to protobuf, to parse or to refuse."""


class _Splitter:
    def __init__(self) -> None:
        self.fields_left = MOST_FIELDS
        self.initializers = 0
        self.raw: dict[int, memoryview] = {}

    def fields(self, data: memoryview) -> Iterator[tuple[int, memoryview, memoryview]]:
        """Of each: its number, or 0 if it has no length; all its bytes; and its content."""
        at = 0
        while at < len(data):
            key, start = _varint(data, at)
            if (kind := key & 7) in FIXED_SIZES:
                end = start + FIXED_SIZES[kind]
            else:
                value, start = _varint(data, start)
                end = start + value * (kind == LENGTH)
            self.fields_left -= 1
            if kind not in KINDS or end > len(data) or not self.fields_left:
                raise _Unusual
            yield (key >> 3) * (kind == LENGTH), data[at:end], data[start:end]
            at = end

    def model(self, data: memoryview) -> bytes:
        return b"".join(
            _field(GRAPH, self.graph(content)) if number == GRAPH else whole
            for number, whole, content in self.fields(data)
        )

    def graph(self, data: memoryview) -> bytes:
        parts: list[bytes | memoryview] = []
        for number, whole, content in self.fields(data):
            large = number == INITIALIZER and len(content) >= LARGE
            parts.append(_field(number, self.tensor(content)) if large else whole)
            self.initializers += number == INITIALIZER
        return b"".join(parts)

    def tensor(self, data: memoryview) -> bytes:
        parts = []
        for number, whole, content in self.fields(data):
            if number == RAW_DATA:
                self.raw[self.initializers] = content
            else:
                parts.append(whole)
        return b"".join(parts)


def _varint(data: memoryview, at: int) -> tuple[int, int]:
    """Its value, and where it ends."""
    if at < len(data) and data[at] < 128:
        return data[at], at + 1
    value = 0
    for i, byte in enumerate(data[at : at + 10]):
        value |= (byte & 127) << 7 * i
        if byte < 128:
            return value, at + i + 1
    raise _Unusual


def _field(number: int, content: bytes) -> bytes:
    head, length = [number << 3 | LENGTH], len(content)
    while length > 127:
        head.append(length & 127 | 128)
        length >>= 7
    return bytes([*head, length]) + content


def split(data: memoryview) -> tuple[bytes, dict[int, memoryview]]:
    """The model without its large initializers' raw data, and that data by initializer's index."""
    splitter = _Splitter()
    try:
        return splitter.model(data), splitter.raw
    except _Unusual:
        return bytes(data), {}
