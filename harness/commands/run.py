"""Run an ONNX model on arrays from .npy files, and save its outputs by name."""

import sys
import zipfile
from argparse import ArgumentParser, Namespace
from itertools import chain

import numpy as np

import ukern
from ukern.core.arrays import Array
from ukern.core.files import replacing
from ukern.core.text import printable

from .. import files

STDOUT = 1


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL.onnx")
    parser.add_argument("inputs", nargs="*", metavar="INPUT.npy", help="in the model's order")
    parser.add_argument("-o", "--output", required=True, type=files.output_file, metavar="OUT.npz")
    parser.add_argument("--threads", type=int, metavar="N")


def _read(path: str) -> Array:
    try:
        # Mapped, so that a header cannot claim more memory than the file has.
        return np.lib.format.open_memmap(path, "r")
    except (ValueError, EOFError) as error:
        raise ValueError(f"{path!r} is not a .npy file of numbers: {error}") from None


def run(args: Namespace) -> int:
    files.refuse_inputs([args.output], chain(args.inputs, files.model_files(args.model)))
    arrays = [_read(path) for path in args.inputs]
    model = ukern.load(args.model, threads=args.threads)
    names = [port.name for port in model.inputs]
    if len(arrays) != len(names):
        raise ValueError(f"the model takes the inputs {names}, but {len(arrays)} files were given")
    outputs = model.run(dict(zip(names, arrays, strict=True)))
    report = sys.stderr if files.same(args.output, STDOUT) else sys.stdout
    # Not np.savez, whose own arguments would clash with outputs named "file" or "allow_pickle".
    with replacing(args.output) as stream, zipfile.ZipFile(stream, "w") as archive:
        for name, array in outputs.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array)
    for name, array in outputs.items():
        print(f"{printable(name)}: {array.dtype} {array.shape}", file=report)
    return 0
