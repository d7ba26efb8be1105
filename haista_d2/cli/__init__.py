"""The `haista` command. Subcommands import what they need when they run, so that help and errors come at once."""

from collections.abc import Sequence

from . import annotate, check, convert, export, pack, predict, report, segment, sharpen, simulate, train
from .dispatch import dispatch


def main(argv: Sequence[str] | None = None) -> int:
    commands = (annotate, export, convert, segment, predict, train, report, simulate, check, sharpen, pack)
    return dispatch("haista", "Instance masks from a few strokes on an edge.", commands, argv)
