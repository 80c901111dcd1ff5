"""The `ukern` command."""

import importlib
import os
import pkgutil
import sys
from argparse import ArgumentParser
from collections.abc import Sequence

from . import commands


def run(argv: Sequence[str] | None = None) -> int:
    parser = ArgumentParser(prog="ukern", description="Generated, tuned CPU microkernels.")
    choices = parser.add_subparsers(required=True, metavar="COMMAND")
    argv = sys.argv[1:] if argv is None else argv
    names = [found.name for found in pkgutil.iter_modules(commands.__path__)]
    # Only the one that is named, since some import the networks and all their references.
    for name in [argv[0]] if argv and argv[0] in names else names:
        command = importlib.import_module(f"{commands.__name__}.{name}")
        own = choices.add_parser(name, help=command.__doc__, description=command.__doc__)
        command.configure(own)
        own.set_defaults(run=command.run)
    args = parser.parse_args(argv)
    try:
        status: int = args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:  # as in `ukern list | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
        print(f"ukern: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return status


def main() -> None:
    sys.exit(run())
