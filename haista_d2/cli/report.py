"""Write the paper's tables and figures for your runs and files, as one HTML page."""

import argparse
from contextlib import closing
from pathlib import Path
from typing import Any

from ..errors import HaistaError, require_packages
from .options import add_overwrite, require_existing, require_new


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs = "run folders; also PSOB files, the annotator's exports, and its folders with a study"
    parser.add_argument("inputs", type=Path, nargs="+", metavar="RUN_DIR", help=inputs)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="report.html")
    add_overwrite(parser)
    parser.add_argument(
        "--samples", type=int, default=1000, metavar="N", help="of the bootstrap, 100 or more (default: 1000)"
    )


def run(args: argparse.Namespace) -> int:
    if args.output.suffix.lower() not in (".html", ".htm") or args.output.is_dir():
        raise HaistaError(f"{args.output}: is no name for a page; give one that ends in .html")
    if args.samples < 100:
        raise HaistaError(f"--samples: {args.samples} are too few for a 95% interval; give 100 or more")
    require_existing(*args.inputs)
    require_new(args.output, args.overwrite)
    require_new(args.output.with_name(f"{args.output.stem}_tables"), args.overwrite)
    require_packages("report", "jinja2", "matplotlib", "statsmodels", "yaml")
    from ..analysis.page import write_report
    from ..analysis.report import build_report

    tables = write_report(args.output, build_report(args.inputs, args.samples, _stored_trials))
    print(f"{args.output}: written, with its tables as CSV in {tables}")
    return 0


def _stored_trials(path: Path) -> list[dict[str, Any]] | None:
    from ..annotator.database import DATABASE
    from ..annotator.store import Store

    if not (path / DATABASE).is_file():
        return None
    with closing(Store(path, create=False)) as store:
        return store.trials()
