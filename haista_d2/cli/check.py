"""Say what is in a COCO, LVIS or PSOB file, or in a data set's folder, and what is wrong with it."""

import argparse
from pathlib import Path

from ..errors import some
from .options import require_existing, require_folders


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="IN.json")
    parser.add_argument("--images", type=Path, metavar="DIR", help="also check the images in this folder")
    parser.add_argument("--all", action="store_true", help="list every item, not only the first 20 of each kind")


def run(args: argparse.Namespace) -> int:
    require_existing(args.file)
    require_folders(args.images)
    from ..formats.check import check_file

    report = check_file(args.file, args.images)
    limit = 10**9 if args.all else 20
    print(args.file)
    for name, value in report.facts.items():
        print(f"  {name:<13}{value}")
    for problem, items in report.warnings.items():
        print(f"warning: {problem}: {len(items)}, with id {some(items, limit)}")
    for error in report.errors[:limit]:
        print(f"error: {error}")
    print(f"errors: {len(report.errors)}, warnings: {len(report.warnings)}")
    return 1 if report.errors else 0
