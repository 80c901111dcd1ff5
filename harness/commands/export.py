"""Write a whole model as C or WebAssembly, or variants as C with whole operations on top."""

from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ukern.core import tuning
from ukern.core.kernels import Kernel
from ukern.core.methods import ALGORITHMS, PRECISIONS, Method
from ukern.core.text import printable

from .. import families
from ..arguments import named_shape
from ..filters import selected_variants


def chosen_by_library(variants: Sequence[Kernel]) -> dict[str, list[str]]:
    """Those that the tuning file names, and those that plans now take on their families' cases."""
    uses = defaultdict(set)
    for key, knobs in tuning.in_force().items():
        for value in knobs.values():
            uses[str(value)].add(key)
    cases = {
        (k.family, k.type, case.name): case
        for k in variants
        for case in families.family(k.family).cases(k)
    }
    for case in cases.values():
        program = case.build().plan().program
        for name in program.kernels:
            uses[name] |= {d.key for d in program.decisions if d.value == name}
    return {k.name: sorted(uses[k.name]) for k in variants if k.name in uses}


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", nargs="?", metavar="MODEL.onnx", help="without it, variants are written")
    add("-o", "--output", type=Path, required=True, metavar="DIR")
    add("--isa", action="append", default=[], help="any ISA, or several (default: this CPU's)")
    add = parser.add_argument_group("for MODEL.onnx").add_argument
    add(
        "--shape", type=named_shape, action="append", metavar="NAME=1,3,224,224",
        help="fixes an input's free sizes, or the free size of that name; give it once for each",
    )  # fmt: skip
    add("--name", help="of the files and the functions (default: model)")
    add("--algorithm", choices=ALGORITHMS, help="as for ukern.load")
    add("--precision", choices=PRECISIONS, help="as for ukern.load")
    add = parser.add_argument_group("for variants").add_argument
    add("--filter", metavar="RE", help="only those whose name matches")
    add("--tuned", action="store_true", help="only those that the library chooses on this CPU")


def _export_model(args: Namespace, isas: list[str], output: Path) -> str:
    from ukern.export.function import of_model
    from ukern.export.library import check_name, write_library
    from ukern.export.targets import target_of
    from ukern.networks.bounds import DEFAULT_MAX_BYTES
    from ukern.networks.onnx.importer import read

    if args.filter or args.tuned:
        raise ValueError("--filter and --tuned are for variants; a model takes those that it uses")
    name, target = check_name(args.name or "model"), target_of(isas) if isas else None
    method = Method(args.algorithm or "auto", args.precision or "float32")
    graph = read(args.model, DEFAULT_MAX_BYTES)
    function = of_model(graph, dict(args.shape or ()), target, method)
    write_library(function, output, name, "wasm" in isas)
    to_read = f"{name}.mjs" if "wasm" in isas else f"{name}.h"
    return f"{len(function.program.steps)} steps in {{}}: run make there, read {to_read}"


def _export_variants(args: Namespace, isas: list[str], output: Path) -> str:
    from ukern.export.kit.files import HEADER, write_kit
    from ukern.export.kit.selection import select

    if args.shape or args.name or args.algorithm or args.precision:
        raise ValueError("--shape, --name, --algorithm and --precision go with MODEL.onnx")
    tuned = chosen_by_library if args.tuned else None
    variants, uses, chosen = select(selected_variants(args.filter), isas, tuned)
    write_kit(variants, uses, chosen, output)
    if args.tuned and not tuning.in_force():
        print("nothing is tuned for this CPU, so these are the defaults; `ukern tune` tunes")
    return f"{len(variants)} variants in {{}}: run make there, read {HEADER}"


def run(args: Namespace) -> int:
    isas = [isa.strip().lower() for given in args.isa for isa in given.split(",")]
    output = args.output.expanduser()
    report = (_export_model if args.model else _export_variants)(args, isas, output)
    print(report.format(printable(str(output))))
    return 0
