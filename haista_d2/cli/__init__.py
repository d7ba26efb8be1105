"""The `haista` command. Subcommands import what they need when they run, so that help and errors come at once."""

import argparse
import sys
from collections.abc import Sequence

from ..errors import HaistaError
from . import annotate, check, export, pack, predict, segment, sharpen, simulate, train


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="haista", description="Instance masks from a few strokes on an edge.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (annotate, export, segment, predict, train, simulate, check, sharpen, pack):
        command = commands.add_parser(
            module.__name__.rpartition(".")[2], help=module.__doc__, description=module.__doc__
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    args = parser.parse_args(argv)
    try:
        return args.run(args)
    except (HaistaError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
