"""Sketch objects in the browser, and get their masks."""

import argparse
import os
import re
import secrets
import socket
import sys
import threading
import webbrowser
from pathlib import Path

from ..errors import HaistaError
from .options import add_device, positive, require_existing, require_folders

_PORT = 8765


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, nargs="?", metavar="DIR", help="the photos (default: samples, in ./haista-samples)")
    add("--model", type=Path, metavar="RUN_DIR", help="your own zoom or full HAISTA model")
    add(
        "--baseline", type=Path, metavar="RUN_DIR", help="suggestions: an RGB-only model, or a file of `haista predict`"
    )
    imports = "a COCO, LVIS, PSOB or LabelMe file, or a folder of LabelMe files; may be repeated"
    add("--import", dest="imports", type=Path, action="append", default=[], metavar="FILE", help=imports)
    add("--name", help="who is drawing, to be stored with each object")
    add("--study", type=Path, metavar="REFERENCE.json", help="run the user study on this file's objects")
    add("--study-objects", type=positive, default=12, metavar="N", help="how many of them (default: 12)")
    add("--port", type=int, metavar="N", help=f"default: {_PORT}, or any free one if that is taken")
    add("--host", default="127.0.0.1", help="the address to listen on; any but loopback needs the token")
    add("--token", default=os.environ.get("HAISTA_TOKEN"), help="default: $HAISTA_TOKEN, or a new one where needed")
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

    from ..annotator.guard import is_loopback
    from ..annotator.importing import Importer
    from ..annotator.models import warm_up
    from ..annotator.photos import Photos, sample_folder
    from ..annotator.server import create_app
    from ..annotator.store import Store
    from ..annotator.study import Study
    from ..annotator.suggestions import Suggestions
    from ..inference.opening import open_model, require_detector

    opened = open_model(args.model, args.device)
    if opened.detector:
        raise HaistaError(f"{args.model}: this model sees no strokes; give it as --baseline")
    warm_up(model := opened.segmenter)
    folder = args.folder or sample_folder(Path("haista-samples"))
    photos = Photos(folder, Store(folder))
    if args.imports:
        importer = Importer(photos)
        for path in args.imports:
            importer.add_path(path)
        for problem in importer.report.problems:
            print(f"warning: {problem}", file=sys.stderr)
        print(importer.report)
    suggestions = None
    if args.baseline and args.baseline.suffix.lower() == ".json":
        suggestions = Suggestions.from_file(photos, args.baseline)
    elif args.baseline:
        baseline = require_detector(open_model(args.baseline, args.device), args.baseline)
        suggestions = Suggestions.from_model(photos, args.baseline, baseline)
    study = Study(photos, model, args.study, args.study_objects) if args.study else None

    address, port = listener.getsockname()[:2]
    token = args.token or (None if is_loopback(address) else secrets.token_urlsafe(24))
    app = create_app(photos, model, suggestions=suggestions, study=study, annotator=args.name, token=token)
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    url = f"http://{f'[{host}]' if ':' in host else host}:{port}/" + (f"?token={token}" if token else "")
    print(f"Annotating {folder} at {url}\nYour work is saved in {photos.store.path}. Ctrl-C stops.", flush=True)
    # Without a display, the browser that Python finds would take over the terminal.
    if not args.no_browser and (sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()):
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
    uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none", timeout_keep_alive=120)).run([listener])
