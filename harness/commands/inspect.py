"""Show a variant's inner loop, its registers and spills, and its cycles by llvm-mca's model."""

from argparse import ArgumentParser, Namespace

from ukern.core import kernels

from .. import inspection


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("variant", metavar="VARIANT", help="of any ISA; `ukern list` shows them")
    parser.add_argument(
        "--cpu", metavar="NAME",
        help="as LLVM names it, such as znver4 or neoverse-v1 (default: this one, or one with the ISA)",
    )  # fmt: skip


def run(args: Namespace) -> int:
    if args.variant not in kernels.variants():
        raise ValueError(f"the variant {args.variant!r} does not exist; `ukern list` shows them")
    kernel = kernels.variants()[args.variant]
    loop = inspection.loop_of(kernel)
    print(f"The inner loop of {loop.function}:\n")
    for line in loop.instructions:
        print(f"    {line:<56}{'<- stack' * (line in loop.spills)}".rstrip())
    print(f"\ninstructions    {len(loop.instructions)}, of which {len(loop.multiplies)} multiply")
    print(f"registers       {loop.vector_registers} vector, {loop.general_registers} general")
    print(f"spills          {len(loop.spills)}", flush=True)
    e = inspection.estimate(kernel, loop, args.cpu)
    print(f"cycles          {e.cycles:.2f} an iteration, as llvm-mca models {e.cpu}")
    print(f"ports' limit    {e.ports:.2f} cycles: {e.ports / e.cycles:.0%} reached")
    if e.multiply_ports:
        print(f"multiply ports  {e.multiply_ports:.2f} cycles: {e.share:.0%} reached")
    return 0
