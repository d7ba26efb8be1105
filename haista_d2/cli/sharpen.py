"""Add SAM 2.1's finer masks to a COCO file, to train the zoom model on."""

import argparse
from pathlib import Path

from ..errors import HaistaError, require_packages
from .options import add_overwrite, positive, require_existing, require_folders, require_output_file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="IN.json")
    parser.add_argument("--images", type=Path, required=True, metavar="DIR")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT.json")
    add_overwrite(parser)
    parser.add_argument(
        "--teacher", default="facebook/sam2.1-hiera-tiny", metavar="NAME", help="on the hub, or a folder"
    )
    parser.add_argument(
        "--keep", type=float, default=1, metavar="SHARE", help="of the sharpened masks, to keep as well"
    )
    parser.add_argument("--found", type=float, default=0.33, metavar="SHARE", help="of the other things that SAM finds")
    parser.add_argument("--probes", type=positive, default=6, metavar="N", help="points a photo at which to find them")


def run(args: argparse.Namespace) -> int:
    require_existing(args.file)
    require_folders(args.images)
    require_output_file(args.output, args.overwrite)
    if args.output.exists() and args.output.samefile(args.file):
        raise HaistaError(f"{args.output}: would lose the masks that SAM's replace; write to another file")
    require_packages("sharpen", "torch", "transformers")
    from ..formats import read_psob, write_psob
    from ..inference.devices import choose_device, choose_precision
    from ..inference.sam import Sam
    from ..inference.teacher import sharpen_file

    file, device = read_psob(args.file), choose_device("auto")
    content = sharpen_file(
        file, args.images, Sam(args.teacher, device, choose_precision(device)), args.keep, args.found, args.probes
    )
    write_psob(args.output, content)
    print(f"{args.output}: {len(content['annotations'])} masks, from {len(file.annotations)}")
    return 0
