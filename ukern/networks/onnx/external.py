"""Reads tensors that lie in files beside the model.

A model is untrusted, and its weights can be read back through its outputs. So neither a location nor
a link may lead out of its folder, but for the links of Hugging Face's cache.
"""

import os
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path

import numpy as np

from ...core.arrays import UINT8


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path, strict=True))


def _blobs(path: Path) -> Path | None:
    """The folder named blobs that a path is a link into."""
    folder = _real((path.parent / path.readlink()).parent) if path.is_symlink() else None
    return folder if folder and folder.name == "blobs" else None


def _is_cached(model: Path, data: Path) -> bool:
    """A snapshot's files are links into CACHE/REPOSITORY/blobs/, whose own may lead to CACHE/blobs/XX/."""
    blobs, folder = _blobs(model), _real(data).parent
    if blobs is None or blobs != _blobs(data):
        return False
    return folder == blobs or folder.parent == blobs.parent.parent / "blobs"


def _found(model: Path, location: str) -> Path:
    if os.path.isabs(location) or os.path.normpath(location).split(os.sep)[0] == os.pardir:
        raise ValueError("it lies outside the model's folder")
    real = _real(data := model.parent / location)
    if not (real.is_relative_to(_real(model.parent)) or _is_cached(model, data)):
        raise ValueError("it is a link that leads out of the model's folder")
    if not real.is_file():
        raise ValueError("it is not a plain file")
    return real


class Folder:
    """That of one model. Its many tensors mostly share one file, which is looked for once."""

    def __init__(self, model: Path) -> None:
        self._found = cache(partial(_found, model))

    def read(self, entries: Mapping[str, str], most: int) -> memoryview:
        """The bytes that a tensor's `external_data` names, which must be no more than `most`."""
        path, offset = self._found(entries.get("location", "")), int(entries.get("offset", 0))
        size = path.stat().st_size
        length = int(entries.get("length", size - offset))
        if not 0 <= offset <= offset + length <= size:
            raise ValueError(
                f"{length:,} bytes at {offset:,} do not lie within the file's {size:,}"
            )
        if length > most:
            raise ValueError(f"its shape has no room for {length:,} bytes")
        return np.fromfile(path, UINT8, length, offset=offset).data
