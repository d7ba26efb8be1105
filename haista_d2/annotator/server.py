"""The JSON API, and the page."""

import mimetypes
import shutil
import sqlite3
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import fastapi
from fastapi import APIRouter, FastAPI, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.background import BackgroundTask

from ..errors import HaistaError
from ..formats import FORMATS, WRITTEN, read_dataset
from ..formats.atomic import remove_partial
from ..inference.inputs import MAX_POINTS
from ..inference.protocols import Segmenter
from .catalogue import file_stamp
from .entries import first_problem
from .export import export
from .guard import MAX_UPLOAD, Guard
from .importing import Importer
from .models import Models, draw_mask
from .photos import TILE, Photos, decode_photo
from .schema import (
    MAX_EDITS,
    MAX_RADIUS,
    MAX_STROKES,
    Change,
    Drawing,
    Key,
    Name,
    Outcome,
    PhotoDrawing,
    RowNumber,
    Trial,
)
from .store import ConflictError, GoneError, NotFoundError, Row
from .study import Study
from .suggestions import Suggestions
from .uploads import Dropped, Uploads, relative_name, scratch_folder

Level = Annotated[int, fastapi.Path(ge=0, le=8)]
# Windows takes these from its registry, where they are often wrong, and browsers then refuse the files.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_STATUS = {ConflictError: 409, NotFoundError: 404, GoneError: 410, sqlite3.OperationalError: 503, OSError: 503}
_FILE_BODY = {
    "requestBody": {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}
}


def create_app(
    photos: Photos,
    model: Segmenter,
    *,
    token: str,
    models: Models | None = None,
    suggestions: Suggestions | None = None,
    study: Study | None = None,
    annotator: str | None = None,
) -> FastAPI:
    """`models` opens those that earlier runs left pending masks to. Without it, `model` makes them all."""
    uploads = Uploads(photos)
    remove_partial(photos.folder)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        yield
        uploads.close()

    # FastAPI's own pages for the API would load their scripts from elsewhere.
    app = FastAPI(
        title="HAISTA annotator",
        version="1",
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
    )
    app.add_middleware(Guard, token=token, project=photos.store.id)
    for kind in (ValueError, RequestValidationError, sqlite3.OperationalError, OSError):
        app.add_exception_handler(kind, _explain)

    @app.get("/api/project")
    def project() -> Row:
        """The classes, the modes that are on, and the limits."""
        return {
            "id": photos.store.id,
            "name": photos.folder.name,
            "annotator": annotator,
            "classes": photos.store.classes(),
            "suggestions": suggestions is not None,
            "study": study.reference if study else None,
            "gesture_refusal": photos.store.gesture_refusal,
            "tile": TILE,
            "limits": {
                "strokes": MAX_STROKES,
                "edits": MAX_EDITS,
                "radius": MAX_RADIUS,
                "points": MAX_POINTS,
                "upload": MAX_UPLOAD,
            },
            "formats": {name: FORMATS[name].summary for name in WRITTEN},
        }

    app.include_router(_image_routes(photos, model, suggestions), prefix="/api")
    app.include_router(_file_routes(photos, uploads, models or (lambda record: model)), prefix="/api")
    if study:
        app.include_router(_study_routes(study), prefix="/api")
    for suffix, media_type in _TYPES.items():
        mimetypes.add_type(media_type, suffix)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app


def _explain(request: Request, error: Exception) -> JSONResponse:
    status = next((status for kind, status in _STATUS.items() if isinstance(error, kind)), 422)
    detail = first_problem(error).encode(errors="replace").decode()
    rows = {"rows": error.rows} if isinstance(error, ConflictError) and error.rows else {}
    return JSONResponse({"detail": detail} | rows, status)


def _image_routes(photos: Photos, model: Segmenter, suggestions: Suggestions | None) -> APIRouter:
    router, store = APIRouter(), photos.store

    @router.get("/images")
    def images() -> JSONResponse:
        """Every image's id, name, status, number of objects and `file`, and an `error` if it is broken."""
        return JSONResponse(photos.listing())

    @router.get("/images/{image_id}")
    def image(image_id: RowNumber, suggest: bool = False) -> JSONResponse:
        """An image's size, mark and objects, each with its version. `suggest` first adds the baseline's objects."""
        described = photos.describe(image_id)
        if suggest and suggestions and not described["changed"]:
            suggestions.offer(image_id)
        rows = {"mark": store.mark(image_id), "objects": store.objects(image_id, deleted=True)}
        return JSONResponse(described | rows)

    @router.post("/images/{image_id}/settlement")
    def settle(image_id: RowNumber, digest: str, keep: bool) -> Row:
        """Keeps or drops the work on a photo that has changed to this digest. Answers with that photo's image."""
        return photos.listed(photos.catalogue.settle(image_id, digest, keep))

    @router.get("/images/{image_id}/thumbnail")
    def thumbnail(image_id: RowNumber, request: Request) -> Response:
        """A small JPEG."""
        tag = {"ETag": f'"{store.id}-{file_stamp(photos.path(image_id).stat())}"'}
        if request.headers.get("if-none-match") == tag["ETag"]:
            return Response(status_code=304)
        return Response(photos.thumbnail(image_id), headers=tag, media_type="image/jpeg")

    @router.get("/images/{image_id}/tiles/{level}/{column}/{row}")
    def tile(
        image_id: RowNumber, level: Level, column: RowNumber, row: RowNumber, digest: str | None = None
    ) -> Response:
        """A PNG of a square of `tile` × 2^level pixels, shrunk to `tile`. Level 0 is what the model sees."""
        return Response(photos.tile(image_id, level, column, row, digest), media_type="image/png")

    @router.post("/images/{image_id}/mask")
    def mask(image_id: RowNumber, drawing: Drawing) -> Outcome:
        """The mask of a drawing. Stores nothing."""
        pixels = photos.pixels(image_id)
        drawing.check(pixels.shape[:2])
        return draw_mask(model, pixels, drawing)

    @router.post("/segment")
    def segment(drawing: PhotoDrawing) -> Outcome:
        """The mask of a drawing on the photo that comes with it. Stores nothing."""
        if not drawing.strokes and not drawing.edits:
            raise HaistaError("strokes: there are none; give a box, or strokes on the object's edge or inside it")
        pixels = decode_photo(drawing.photo)
        drawing.check(pixels.shape[:2])
        return draw_mask(model, pixels, drawing)

    @router.post("/changes", status_code=204, responses={409: {"description": "A row was changed elsewhere"}})
    def change(change: Change) -> None:
        """Writes classes, marks and objects. They are on the disk when the answer comes."""
        for write in change.objects:
            if write.value:
                write.value.check(photos.size(write.value.image_id))
                store.require_drawable(write.value)
        for mark in change.marks:
            if mark.value and mark.id.isdecimal() and len(mark.id) < 19:
                with suppress(HaistaError):  # A photo that cannot be read can still be skipped.
                    photos.size(int(mark.id))  # From now on it is known by its content.
        store.apply(change)

    return router


def _file_routes(photos: Photos, uploads: Uploads, models: Models) -> APIRouter:
    router = APIRouter()

    @router.post("/uploads", openapi_extra=_FILE_BODY)
    async def upload(name: str, request: Request) -> Row:
        """Adds the body to the folder as a photo, and answers with its image. It replaces no file."""
        return await run_in_threadpool(uploads.add_photo, name, await request.body())

    @router.post("/imports", openapi_extra=_FILE_BODY)
    async def import_file(request: Request, name: str = "the file") -> Row:
        """Imports the body: a COCO, LVIS, PSOB, LabelMe or Pascal VOC file."""

        def run(body: bytes) -> Row:
            importer = Importer(photos)
            importer.add(read_dataset(photos.folder / relative_name(name), content=body))
            return {"summary": str(importer.report), "problems": importer.report.problems}

        return await run_in_threadpool(run, await request.body())

    @router.post("/drops/{drop}/files", status_code=204, openapi_extra=_FILE_BODY)
    async def receive(drop: Key, name: str, request: Request) -> None:
        """Takes the body as one file of a drop, which the client makes up a key for."""
        await run_in_threadpool(uploads.receive, drop, name, await request.body())

    @router.post("/drops/{drop}")
    def finish(drop: Key) -> Dropped:
        """Adds the drop's photos to the folder, and imports its annotations, of any format."""
        return uploads.finish(drop)

    @router.post("/exports", response_class=FileResponse)
    def export_zip(
        format: Annotated[str, Query(json_schema_extra={"enum": list(WRITTEN)})] = "psob",
        val: Annotated[float | None, Query(ge=0, lt=1)] = None,
        all: bool = False,
    ) -> FileResponse:
        """What `haista export` writes, as a zip file. The header X-Summary says what is in it and what is not."""
        with ExitStack() as stack:
            folder = scratch_folder(photos.folder, stack) / "export"
            written = export(photos, models, folder, format, val, all)
            archive = shutil.make_archive(str(folder), "zip", folder)
            summary = {"X-Summary": quote(f"Exported {written}", safe=" :,.()")}
            return FileResponse(archive, headers=summary, background=BackgroundTask(stack.pop_all().close))

    return router


def _study_routes(study: Study) -> APIRouter:
    router = APIRouter()

    @router.post("/study/participants")
    def enrol(name: Annotated[Name, fastapi.Body(embed=True)]) -> Row:
        """Adds a participant. The `status` is new or, if the name is taken, started or finished."""
        return study.enrol(name)

    @router.get("/study/plan")
    def plan(participant: Annotated[Name, Query()]) -> Row:
        """The objects and conditions that a participant has still to draw, in order."""
        return study.plan(participant)

    @router.post("/study/trials", status_code=204)
    def record(trial: Trial) -> None:
        """Scores and stores one drawing. A repeat does nothing."""
        study.record(trial)

    @router.get("/study/results")
    def results() -> list[Row]:
        """The mean seconds and IoU by size and condition, over the participants who have finished."""
        return study.results()

    return router
