"""What a user's model is timed on: arrays from an .npz file, or stand-ins of given or usual shapes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple
from zipfile import BadZipFile
from zlib import error as ZlibError

import numpy as np
from numpy.lib.npyio import NpzFile

from ukern.core.arrays import Array
from ukern.core.views import Shape
from ukern.networks.tensors import Port

from ...memory import aligned, random_array

IMAGE_SIZE = 224  # for a file that leaves it free


class Given(NamedTuple):
    archive: str | None = None  # an .npz file of arrays by the inputs' names
    shapes: tuple[tuple[str, Shape], ...] = ()  # by name; "" stands for a model's only input


def _arrays(path: str) -> dict[str, Array]:
    with open(path, "rb") as stream:
        try:
            arrays = dict(NpzFile(stream))
        except (BadZipFile, ZlibError, ValueError, EOFError) as error:
            raise ValueError(f"{path!r} is not an .npz file of numbers: {error}") from None
    return {name: array for name, array in arrays.items() if isinstance(array, np.ndarray)}


def _usual_shape(port: Port) -> Shape:
    """Free sizes become a batch of 1, 3 channels and an image of 224²."""
    if port.shape is None:
        raise ValueError(f"input {port.name!r} has no shape in the file: give --shape or --inputs")
    shape = [n if isinstance(n, int) else IMAGE_SIZE if a else 1 for a, n in enumerate(port.shape)]
    if len(shape) == 4 and not any(isinstance(n, int) for n in port.shape[1:]):
        shape[1] = 3
    return tuple(shape)


def _stand_in(port: Port, shapes: Mapping[str, Shape], seed: int) -> Array:
    shape = shapes[port.name] if port.name in shapes else _usual_shape(port)
    if port.dtype.kind == "f" or (port.dtype.kind in "iu" and port.dtype.itemsize == 1):
        return random_array(shape, port.dtype, seed)
    return aligned(np.ones(shape, port.dtype))  # indices and masks, for which ones are valid


def _typed(array: Array, port: Port) -> Array:
    """In the file's own type, since the peers convert nothing."""
    floats = array.dtype.kind == port.dtype.kind == "f"
    if not floats and not np.can_cast(array.dtype, port.dtype):
        raise TypeError(f"input {port.name!r} must be {port.dtype}, not {array.dtype}")
    return aligned(array.astype(port.dtype))


def inputs_for(ports: Sequence[Port], given: Given) -> list[Array]:
    names = [port.name for port in ports]
    if given.archive:
        arrays = _arrays(given.archive)
        if set(arrays) != set(names):
            raise ValueError(
                f"the model takes the inputs {names}, but {given.archive!r} holds {list(arrays)}"
            )
        return [_typed(arrays[port.name], port) for port in ports]
    shapes = {name or (names[0] if len(names) == 1 else ""): shape for name, shape in given.shapes}
    if unknown := [name for name in shapes if name not in names]:
        raise ValueError(f"--shape must name one of the inputs {names}, not {unknown[0]!r}")
    return [_stand_in(port, shapes, seed) for seed, port in enumerate(ports)]
