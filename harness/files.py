"""Checks the files that a command is to write, before its work: none may be one of its inputs."""

import os
from argparse import ArgumentTypeError
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ukern.core.files import Name, descriptor_of, is_stream, real_path


def output_file(text: str) -> Path:
    """An argument's type. Checked at once, so that a long run is not lost to a typo."""
    path = Path(text).expanduser()
    if descriptor_of(path) is not None and path.exists():
        return path
    folder = real_path(path).parent
    if path.is_dir() or not folder.is_dir():
        raise ArgumentTypeError(f"{text!r} must be a file in a folder that exists")
    if path.exists() and not os.access(path, os.W_OK):
        raise ArgumentTypeError(f"{text!r} cannot be written")
    if not is_stream(path) and not os.access(folder, os.W_OK):
        raise ArgumentTypeError(f"{text!r} cannot be written, since its folder cannot")
    return path


def same(a: Name | int, b: Name | int) -> bool:
    """Whether two paths or descriptors are one file, through any links, or would become one."""
    try:
        return os.path.samestat(os.stat(a), os.stat(b))
    except (OSError, ValueError):
        if isinstance(a, int) or isinstance(b, int) or "\0" in f"{a}{b}":
            return False
        return real_path(a) == real_path(b)


def model_files(model: Name | None) -> Iterator[Path]:
    """An ONNX file and the files of its external data; nothing for None."""
    if model is None:
        return
    path = Path(model)
    yield path
    if not path.is_file():
        return
    try:
        import onnx
        from google.protobuf.message import DecodeError
    except ImportError:
        return  # here and below, loading the model will say what is wrong
    try:
        parsed = onnx.load_model(path, "protobuf", load_external_data=False)
    except (DecodeError, OSError):
        return
    for location in set(_locations(parsed)):
        yield from {path.parent / location, real_path(path).parent / location}


def _locations(message: Any) -> Iterator[str]:
    """Tensors may lie in attributes, subgraphs and functions too, so every message is searched."""
    if message.DESCRIPTOR.name == "TensorProto":
        yield from (os.fsdecode(e.value) for e in message.external_data if e.key == "location")
        return
    for field, value in message.ListFields():
        if field.message_type:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from _locations(part)


def refuse_inputs(outputs: Iterable[Name | None], inputs: Iterable[Name]) -> None:
    """Raises ValueError if an output is an input or another output. None stands for no output."""
    given = [os.fspath(output) for output in outputs if output is not None]
    for index, output in enumerate(given):
        for other in given[:index]:
            if same(output, other) and not same(output, os.devnull):
                raise ValueError(f"the outputs {other!r} and {output!r} must be different files")
    if present := [output for output in given if os.path.isfile(output)]:
        for source in (os.fspath(name) for name in inputs):
            for output in present:
                if same(output, source):
                    raise ValueError(f"the output {output!r} would overwrite an input, {source!r}")
