"""Time calls whose sizes change, beside the installed peers: text, generation, images of many sizes."""

from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ukern.core import cpu
from ukern.core.arrays import FLOAT32
from ukern.networks.tensors import Port

from .. import terminal
from ..arguments import whole_number, whole_numbers
from ..bench import sizes
from ..bench.figures import Figure, figure_table
from ..operators.networks.architectures import MOBILENETS, built_in
from ..operators.networks.text import KINDS, STORAGES

CALLS = "calls"
BUILT_IN = [*(f"{kind}/{storage}" for kind in KINDS for storage in STORAGES), *MOBILENETS]


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("subject", metavar="MODEL.onnx", help=f"or one of: {', '.join([CALLS, *BUILT_IN])}")
    add("--threads", type=partial(whole_number, 1), default=1, metavar="N", help="default: 1")
    add("--lengths", type=whole_numbers, metavar="16,128", help="of the inputs that are repeated")
    add("--reference", metavar="FLOAT.onnx", help="the file to measure errors against")


def _written(name: str, path: Path) -> str:
    from ukern.networks import onnx  # noqa: F401  it names the extra, if onnx is missing

    from ..operators.networks.transformers import transformer
    from ..operators.networks.writing import as_onnx

    if name in MOBILENETS:
        free = Port("input", ("batch", 3, "height", "width"), FLOAT32)
        proto: Any = as_onnx(built_in(name)._replace(inputs=[free]))
    else:
        kind, storage = name.split("/")
        proto = transformer(kind, storage)
    path.write_bytes(proto.SerializeToString())
    return str(path)


def _figures(args: Namespace) -> list[Figure]:
    path, reference = args.subject, args.reference
    if path == CALLS:
        if args.lengths or reference:
            raise ValueError("--lengths and --reference go with a model")
        return list(sizes.calls(args.threads))
    if reference:
        open(reference, "rb").close()  # now, so that a long run is not lost to a typo
    with TemporaryDirectory() as folder:
        if path in BUILT_IN:
            kind, _, storage = path.partition("/")
            if storage not in ("", "float32") and not reference and sizes.can_check():
                reference = _written(f"{kind}/float32", Path(folder, "float.onnx"))
            path = _written(path, Path(folder, "model.onnx"))
        return list(sizes.model(path, args.threads, args.lengths or (), reference))


def run(args: Namespace) -> int:
    title = f"{args.subject}, threads: {args.threads}"
    terminal.console().print(cpu.name(), figure_table(title, _figures(args)), sep="\n")
    return 0
