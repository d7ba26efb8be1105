"""Open a pool's doubtful cut-outs in the annotator. The next `synthgen pool` takes the corrections."""

import argparse
from fnmatch import fnmatchcase
from pathlib import Path

from haista_d2.cli import main as haista
from haista_d2.cli.options import require_folders
from haista_d2.errors import HaistaError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("pool", type=Path, metavar="POOL_DIR")
    add("patterns", nargs="*", metavar="OBJECT/STEM", help="others to open, such as 'cup/*' or cup/045")
    add("--port", type=int, metavar="N")
    add("--no-browser", action="store_true", help="only print the address")


def run(args: argparse.Namespace) -> int:
    require_folders(args.pool)
    from ..pool.index import read_pool
    from ..pool.review import offer

    pool = read_pool(args.pool)
    cutouts = {key: cutout for key, cutout in pool.cutouts.items() if cutout.photo}
    if not cutouts:
        raise HaistaError(f"{args.pool}: has no photos to review; name a pool that `synthgen pool` made")
    chosen = {key for key, cutout in cutouts.items() if cutout.verdict != "good" or cutout.corrected}
    for pattern in args.patterns:
        if not (found := {key for key in cutouts if key == pattern or fnmatchcase(key, pattern)}):
            raise HaistaError(f"{args.pool}: has no photo {pattern}; write OBJECT/STEM, or a pattern such as 'cup/*'")
        chosen |= found
    if not chosen:
        print(f"{args.pool}: no cut-out is doubtful; name those to open, or '*' for all")
        return 0
    folder = offer(pool, [cutouts[key] for key in sorted(chosen)])
    print(f"Correct each mask, mark it done to approve it, or skip it to leave it out. Then run:\n{pool.command}")
    flags = ["--no-browser"] if args.no_browser else []
    if args.port is not None:
        flags += ["--port", str(args.port)]
    return haista(["annotate", str(folder.absolute()), *flags])
