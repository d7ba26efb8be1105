"""Runs the subcommand that a command line names."""

import argparse
import io
import sys
from collections.abc import Sequence
from types import ModuleType

from .. import __version__
from ..errors import HaistaError, exit_status


def dispatch(program: str, description: str, modules: Sequence[ModuleType], argv: Sequence[str] | None) -> int:
    """Each module is a subcommand, with `add_arguments` and `run`. Returns the exit status."""
    parser = argparse.ArgumentParser(prog=program, description=description)
    parser.add_argument("--version", action="version", version=f"{program} {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in modules:
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    args = parser.parse_args(argv)
    # Names can be in any script, and a Windows pipe cannot.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return args.run(args)
    except (HaistaError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except MemoryError:
        print("error: out of memory; split the input, or use a machine with more", file=sys.stderr)
        return 1
    except KeyboardInterrupt as stop:
        return exit_status(stop)
