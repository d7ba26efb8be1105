"""The JSON API, and the page."""

import mimetypes
import shutil
import sqlite3
import tempfile
from pathlib import Path
from typing import Annotated, Literal

import fastapi
from fastapi import APIRouter, FastAPI, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.background import BackgroundTask

from ..formats.json_files import read_json
from ..inference.protocols import Segmenter
from .export import export
from .guard import MAX_UPLOAD, Guard
from .importing import Importer, first_problem, parse_any
from .models import draw_mask
from .photos import TILE, Photos
from .schema import MAX_EDITS, MAX_RADIUS, MAX_STROKES, Change, Drawing, Name, Outcome, RowNumber, Trial
from .store import ConflictError, NotFoundError, Row
from .study import Study
from .suggestions import Suggestions

Level = Annotated[int, fastapi.Path(ge=0, le=8)]
_STATUS = {ConflictError: 409, NotFoundError: 404, sqlite3.OperationalError: 503, OSError: 503}
_FILE_BODY = {
    "requestBody": {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}
}


def create_app(
    photos: Photos,
    model: Segmenter,
    *,
    suggestions: Suggestions | None = None,
    study: Study | None = None,
    annotator: str | None = None,
    token: str | None = None,
) -> FastAPI:
    # FastAPI's own pages for the API would load their scripts from elsewhere.
    app = FastAPI(title="HAISTA annotator", version="1", openapi_url="/api/openapi.json", docs_url=None, redoc_url=None)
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
            "study": study is not None,
            "tile": TILE,
            "limits": {"strokes": MAX_STROKES, "edits": MAX_EDITS, "radius": MAX_RADIUS, "upload": MAX_UPLOAD},
        }

    app.include_router(_image_routes(photos, model, suggestions), prefix="/api")
    app.include_router(_file_routes(photos, model), prefix="/api")
    if study:
        app.include_router(_study_routes(study), prefix="/api")
    # Windows takes this from its registry, where it is often wrong, and browsers then refuse the modules.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app


def _explain(request: Request, error: Exception) -> JSONResponse:
    status = next((status for kind, status in _STATUS.items() if isinstance(error, kind)), 422)
    return JSONResponse({"detail": first_problem(error).encode(errors="replace").decode()}, status)


def _image_routes(photos: Photos, model: Segmenter, suggestions: Suggestions | None) -> APIRouter:
    router, store = APIRouter(), photos.store

    @router.get("/images")
    def images() -> JSONResponse:
        """Every image's id, name, status and number of objects, and an `error` if it is broken."""
        return JSONResponse(photos.listing())

    @router.get("/images/{image_id}")
    def image(image_id: RowNumber, suggest: bool = False) -> JSONResponse:
        """An image's size, mark and objects, each with its version. `suggest` first adds the baseline's objects."""
        height, width = photos.pixels(image_id).shape[:2]
        if suggest and suggestions:
            suggestions.offer(image_id)
        rows = {"mark": store.mark(image_id), "objects": store.objects(image_id, deleted=True)}
        return JSONResponse({"id": image_id, "height": height, "width": width, "stamp": photos.stamp(image_id)} | rows)

    @router.get("/images/{image_id}/thumbnail")
    def thumbnail(image_id: RowNumber, request: Request) -> Response:
        """A small JPEG."""
        tag = {"ETag": f'"{store.id}-{photos.stamp(image_id)}"'}
        if request.headers.get("if-none-match") == tag["ETag"]:
            return Response(status_code=304)
        return Response(photos.thumbnail(image_id), headers=tag, media_type="image/jpeg")

    @router.get("/images/{image_id}/tiles/{level}/{column}/{row}")
    def tile(image_id: RowNumber, level: Level, column: RowNumber, row: RowNumber) -> Response:
        """A PNG of a square of `tile` × 2^level pixels, shrunk to `tile`. Level 0 is what the model sees."""
        return Response(photos.tile(image_id, level, column, row), media_type="image/png")

    @router.post("/images/{image_id}/mask")
    def mask(image_id: RowNumber, drawing: Drawing) -> Outcome:
        """The mask of a drawing. Stores nothing."""
        pixels = photos.pixels(image_id)
        drawing.check(pixels.shape[:2])
        return draw_mask(model, pixels, drawing)

    @router.post("/changes", status_code=204, responses={409: {"description": "A row was changed elsewhere"}})
    def change(change: Change) -> None:
        """Writes classes, marks and objects. They are on the disk when the answer comes."""
        for write in change.objects:
            if write.value:
                write.value.check(photos.size(write.value.image_id))
        store.apply(change)

    return router


def _file_routes(photos: Photos, model: Segmenter) -> APIRouter:
    router = APIRouter()

    @router.post("/uploads", openapi_extra=_FILE_BODY)
    async def upload(name: str, request: Request) -> Row:
        """Adds the body to the folder as a photo, and answers with its name there. It replaces no file."""
        return {"name": await run_in_threadpool(photos.add, name, await request.body())}

    @router.post("/imports", openapi_extra=_FILE_BODY)
    async def import_file(request: Request, name: str = "the file") -> Row:
        """Imports the body: a COCO, LVIS, PSOB or LabelMe file."""

        def run(body: bytes) -> Row:
            importer = Importer(photos)
            importer.add(parse_any(photos.place(name), read_json(name, body)))
            return {"summary": str(importer.report), "problems": importer.report.problems}

        return await run_in_threadpool(run, await request.body())

    @router.post("/exports", response_class=FileResponse)
    def export_zip(
        format: Literal["psob", "coco", "yolo"] = "psob",
        val: Annotated[float, Query(ge=0, lt=1)] = 0,
        all: bool = False,
    ) -> FileResponse:
        """What `haista export` writes, as a zip file. The header X-Summary says what is in it and what is not."""
        scratch = tempfile.TemporaryDirectory()
        report = export(photos, lambda: model, Path(scratch.name, "export"), format, val, all)
        archive = shutil.make_archive(f"{scratch.name}/{format}", "zip", Path(scratch.name, "export"))
        return FileResponse(archive, headers={"X-Summary": str(report)}, background=BackgroundTask(scratch.cleanup))

    return router


def _study_routes(study: Study) -> APIRouter:
    router = APIRouter()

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
        """The mean seconds and IoU by size and condition, over all participants."""
        return study.results()

    return router
