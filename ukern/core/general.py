"""The back end for a program with free sizes: one image of its structs, and the tape that completes it."""

from typing import Any

import numpy as np

from .. import _native
from .._native import ffi
from .arrays import Array
from .linking import Linked, link
from .program import Program
from .sizes import Trace

TAG = 0x5EED_5123 << 32  # while it is linked, a Size stands for this plus its register


class General:
    """A linked program for a class of sizes."""

    def __init__(self, program: Program, trace: Trace) -> None:
        """Raises ValueError if a Size is in a field that it cannot be patched into."""
        with trace.tagging(TAG) as tagged:
            keep = link(program).keep
        # The uk_call was linked last, and goes first. Each part starts on a word.
        parts = [bytes(ffi.buffer(part)) for part in reversed(keep)]
        parts = [part + bytes(-len(part) % 8) for part in parts]
        image = np.frombuffer(b"".join(parts), np.int64).copy()
        starts = np.cumsum([0, *map(len, parts)]).tolist()
        offsets = {
            int(ffi.cast("intptr_t", p)): at for p, at in zip(keep[::-1], starts, strict=False)
        }

        # Each part but the first is pointed to once. So if the counts agree, no other word is mistaken.
        pointers = np.flatnonzero(np.isin(image, list(offsets)))
        patched = np.flatnonzero(image >> 32 == TAG >> 32)
        if (len(pointers), len(patched)) != (len(keep) - 1, len(tagged)):
            raise ValueError("a free size or a pointer is not a whole word")
        image[pointers] = [offsets[address] for address in image[pointers].tolist()]
        patches = np.stack([patched, image[patched] - TAG], 1)
        self._arrays: dict[str, Any] = {
            "tape": ffi.new("uk_instruction[]", trace.tape),
            "image": ffi.from_buffer("int64_t[]", image),
            "pointers": ffi.from_buffer("uint32_t[]", pointers.astype(np.uint32)),
            "patches": ffi.from_buffer("uint32_t[]", patches.astype(np.uint32).ravel()),
        }
        counts = {"tape_length": len(trace.tape), "words": len(image)}
        counts |= {"pointer_count": len(pointers), "patch_count": len(patches)}
        self._struct = ffi.new("uk_general *", self._arrays | counts)
        self.handle = int(ffi.cast("uintptr_t", self._struct))
        self.program = program._replace(steps=[], decisions=[])
        self.nbytes = program.constant_bytes + sum(
            len(ffi.buffer(a)) for a in self._arrays.values()
        )

    @property
    def uses(self) -> int:
        return int(self._struct.uses)

    def linked(self, arrays: tuple[Array, ...]) -> Linked | None:
        """For these arrays, if they are in its class."""
        found = _native.instantiate(self.handle, arrays)
        return found and Linked(self.program, None, found[0], [found[1], self])
