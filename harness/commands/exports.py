"""Build an export and time it: as C beside the library, or in Node beside ONNX Runtime Web."""

from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

from ukern.core import cpu

from .. import terminal
from ..arguments import named_shape, whole_number
from ..bench.figures import figure_table
from ..bench.measuring import OWN
from ..bench.tables import size

OPERATIONS = "operations"


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "subject", metavar="MODEL.onnx", help=f"or `{OPERATIONS}`: ukern_matmul and ukern_transpose"
    )
    add("--wasm", action="store_true", help="needs node, and onnxruntime-web in ./node_modules")
    add(
        "--seed",
        type=partial(whole_number, 0),
        default=0,
        metavar="N",
        help="of the operations' shapes",
    )
    add = parser.add_mutually_exclusive_group().add_argument
    add("--inputs", metavar="FILE.npz", help="as for `ukern bench`")
    add("--shape", type=named_shape, action="append", metavar="[NAME=]1x3x224x224", help="likewise")


def run(args: Namespace) -> int:
    from ..bench.exported import models, operations
    from ..operators.networks.inputs import Given

    console = terminal.console()
    with TemporaryDirectory() as folder:
        if args.subject != OPERATIONS:
            given = Given(args.inputs, tuple(args.shape or ()))
            code, figures = models.figures(args.subject, given, args.wasm, Path(folder))
            title = f"{args.subject}: {size(code)} of code"
            console.print(cpu.name(), figure_table(title, figures), sep="\n")
            return 0
        if args.wasm or args.inputs or args.shape:
            raise ValueError("--wasm, --inputs and --shape go with a model")
        console.print(cpu.name())
        for name, figures in operations.figures(Path(folder), args.seed):
            shares = [f.values[models.LIBRARY] / f.values[OWN] for f in figures]
            title = f"{name}: {geometric_mean(shares):.2f} of the library's speed, {min(shares):.2f} at worst"
            console.print(figure_table(title, figures))
    return 0
