"""Run an ONNX model on arrays from .npy files, and save its outputs by name."""

import zipfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

import ukern
from ukern.core.arrays import Array
from ukern.core.text import printable

from .bench import output_file


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL.onnx")
    parser.add_argument("inputs", nargs="*", metavar="INPUT.npy", help="in the model's order")
    parser.add_argument("-o", "--output", required=True, type=output_file, metavar="OUT.npz")
    parser.add_argument("--threads", type=int, metavar="N")


def _read(path: str) -> Array:
    try:
        # Mapped, so that a header cannot claim more memory than the file has.
        return np.lib.format.open_memmap(path, "r")
    except (ValueError, EOFError) as error:
        raise ValueError(f"{path!r} is not a .npy file of numbers: {error}") from None


def run(args: Namespace) -> int:
    target: Path = args.output
    if target.exists() and any(map(target.samefile, [args.model, *args.inputs])):
        raise ValueError(f"the output {str(target)!r} would overwrite an input")
    arrays = [_read(path) for path in args.inputs]
    model = ukern.load(args.model, threads=args.threads)
    names = [port.name for port in model.inputs]
    if len(arrays) != len(names):
        raise ValueError(f"the model takes the inputs {names}, but {len(arrays)} files were given")
    outputs = model.run(dict(zip(names, arrays, strict=True)))
    # Not np.savez, whose own arguments would clash with outputs named "file" or "allow_pickle".
    with zipfile.ZipFile(target, "w") as archive:
        for name, array in outputs.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array)
    for name, array in outputs.items():
        print(f"{printable(name)}: {array.dtype} {array.shape}")
    return 0
