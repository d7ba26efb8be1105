"""Sketch objects in the browser, and get their masks."""

import argparse
import os
import re
import socket
import sys
import threading
import webbrowser
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import HaistaError
from .options import add_device, positive, require_existing, require_folders

if TYPE_CHECKING:
    from ..annotator.photos import Photos
    from ..annotator.suggestions import Suggestions
    from ..inference.protocols import Segmenter

_PORT = 8765


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, nargs="?", metavar="DIR", help="the photos (default: samples, in ./haista-samples)")
    add("--model", type=Path, metavar="RUN_DIR", help="your own zoom or full HAISTA model")
    add(
        "--baseline", type=Path, metavar="RUN_DIR", help="suggestions: an RGB-only model, or a file of `haista predict`"
    )
    imports = "a file or a folder of any format that `haista convert` reads; may be repeated"
    add("--import", dest="imports", type=Path, action="append", default=[], metavar="PATH", help=imports)
    add("--name", help="who is drawing, to be stored with each object")
    add("--study", type=Path, metavar="REFERENCE.json", help="run the user study on this file's objects")
    add("--study-objects", type=positive, default=12, metavar="N", help="how many of them (default: 12)")
    add("--study-min-area", type=positive, default=256, metavar="PIXELS", help="the smallest of them (default: 256)")
    add("--port", type=int, metavar="N", help=f"default: {_PORT}, or any free one if that is taken")
    add("--host", default="127.0.0.1", help="the address to listen on; 0.0.0.0 lets other machines in")
    add("--token", default=os.environ.get("HAISTA_TOKEN"), help="default: $HAISTA_TOKEN, or the project's own")
    add_device(parser)
    add("--no-browser", action="store_true", help="only print the address")


def run(args: argparse.Namespace) -> int:
    require_folders(args.folder)
    require_existing(args.model, args.baseline, args.study, *args.imports)
    if args.token and not re.fullmatch(r"[A-Za-z0-9_.~-]{8,}", args.token):
        raise HaistaError("--token: give 8 or more letters, digits, dots, dashes or underscores")
    if args.name is not None and not 0 < len(args.name.strip()) <= 200:
        raise HaistaError("--name: give 1 to 200 characters")
    with _listen(args.host, args.port) as listener:
        _serve(args, listener)
    return 0


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for number in (_PORT, 0) if port is None else (port,):
        try:
            listener = socket.create_server((host, number), family=family)
        except (OSError, OverflowError) as error:
            problem = error
        else:
            # Connections inherit this. Without it, each small answer waits 40 ms for an acknowledgement.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener
    raise HaistaError(f"cannot listen on {host}, port {number} ({problem}); choose another --port or --host")


def _serve(args: argparse.Namespace, listener: socket.socket) -> None:
    import uvicorn

    from ..annotator.access import launch_page, links, project_token
    from ..annotator.models import gesture_refusal, warm_up
    from ..annotator.photos import Photos, sample_folder
    from ..annotator.server import create_app
    from ..annotator.store import Store
    from ..annotator.study import Study
    from ..inference.opening import open_model
    from ..inference.records import model_record, open_recorded

    opened, record = open_model(args.model, args.device), model_record(args.model)
    if opened.detector:
        raise HaistaError(f"{args.model}: this model sees no strokes; give it as --baseline")
    model = opened.segmenter
    refusal = gesture_refusal(model)
    warm_up(model)
    folder = args.folder or sample_folder(Path("haista-samples"))
    photos = Photos(folder, Store(folder, model=record, gesture_refusal=refusal))
    token = args.token or project_token(photos.store.id)
    if args.imports:
        _import(photos, args.imports)
    study = Study(photos, model, args.study, args.study_objects, args.study_min_area) if args.study else None
    if study:
        print(study)
    if study and study.circular:
        print(f"{args.study}: {study.circular} objects are left out, because a model made their masks from strokes")

    def models(wanted: str | None) -> "Segmenter":
        return model if wanted in (None, record) else open_recorded(wanted, args.device)

    suggestions = _suggestions(photos, args)
    app = create_app(
        photos, model, token=token, models=cache(models), suggestions=suggestions, study=study, annotator=args.name
    )
    address, port = listener.getsockname()[:2]
    first, *others = everywhere = links(address, port, token)
    lines = [f"Annotating {folder} at {first}", *(f"  or {link}" for link in others)]
    print(*lines, f"Your work is saved in {photos.store.path}. Ctrl-C stops.", sep="\n", flush=True)
    # Without a display, the browser that Python finds would take over the terminal.
    if not args.no_browser and (sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()):
        page = launch_page(photos.store.id, everywhere[-1])
        threading.Thread(target=webbrowser.open, args=(page.as_uri(),), daemon=True).start()
    uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none", timeout_keep_alive=120)).run([listener])


def _import(photos: "Photos", paths: list[Path]) -> None:
    from ..annotator.importing import Importer

    importer = Importer(photos)
    for path in paths:
        importer.add_path(path)
    for problem in importer.report.problems:
        print(f"warning: {problem}", file=sys.stderr)
    print(importer.report)


def _suggestions(photos: "Photos", args: argparse.Namespace) -> "Suggestions | None":
    from ..annotator.suggestions import Suggestions
    from ..inference.opening import CONFIDENT, open_model, require_detector

    if not args.baseline:
        return None
    if args.baseline.suffix.lower() == ".json":
        return Suggestions.from_file(photos, args.baseline)
    detector = require_detector(open_model(args.baseline, args.device), args.baseline)
    return Suggestions.from_model(photos, args.baseline, detector, CONFIDENT)
