"""What the page and the server send each other, and what the database holds."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, FiniteFloat, StringConstraints

from ..formats import masks
from ..inference.inputs import MAX_POINTS, checked_sketch
from ..structures import Sketch

MAX_STROKES = 200  # an object
MAX_EDITS = 2000  # an object
MAX_RADIUS = 500  # pixels

Key = Annotated[str, StringConstraints(pattern=r"^[\w-]{1,64}$")]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Points = Annotated[list[FiniteFloat], Field(min_length=2, max_length=2 * MAX_POINTS, description="x1, y1, x2, y2, ...")]
Seconds = Annotated[FiniteFloat, Field(ge=0)]
RowNumber = Annotated[int, Field(ge=0, lt=2**63)]
Coordinate = Annotated[float, Field(gt=-1e9, lt=1e9)]
Extent = Annotated[float, Field(gt=0, lt=1e9)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Rle(Strict):
    """A mask of a whole image, in COCO's compressed run lengths."""

    size: list[int]
    counts: str


class Stroke(BaseModel):
    """As in a PSOB file."""

    model_config = ConfigDict(extra="allow")
    points: Points
    kind: Literal["edge", "inside", "outside", "box"] | None = Field(default=None, description="edge if absent")
    source: Literal["human", "simulated"] | None = None
    duration: Seconds | None = None


class Edit(Strict):
    """One sweep of the brush or the eraser."""

    points: Points
    radius: Annotated[float, Field(ge=0.5, le=MAX_RADIUS)]
    erase: bool = False


class Drawing(Strict):
    """What makes a mask: the strokes, which correct `base` if there is one, and then the edits in their order."""

    base: Rle | None = None
    strokes: Annotated[list[Stroke], Field(max_length=MAX_STROKES)] = []
    edits: Annotated[list[Edit], Field(max_length=MAX_EDITS)] = []

    def check(self, size: tuple[int, int]) -> None:
        """Raises ValueError for what does not belong on an image of (H, W), or is more than a model takes."""
        for name, value in self:
            try:
                if isinstance(value, Rle):
                    masks.validate(value.model_dump(), size)
                if name in ("strokes", "edits"):
                    masks.validate([line.points for line in value], size)
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
        self.sketch(size)

    def new_strokes(self) -> list[Stroke]:
        """The strokes that the mask is to follow."""
        return self.strokes

    def sketch(self, size: tuple[int, int]) -> Sketch | None:
        """What the model is given on an image of (H, W), if there is anything to ask it."""
        strokes = [(stroke.kind or "edge", np.reshape(stroke.points, (-1, 2))) for stroke in self.new_strokes()]
        if not strokes:
            return None
        has_mask = bool(self.base and masks.area_and_box(self.base.model_dump(), size)[0])
        return checked_sketch(Sketch.of(strokes), size, corrects=has_mask)


class PhotoDrawing(Drawing):
    """A drawing on a photo that is no part of the project."""

    photo: Base64Bytes = Field(description="The photo's file, in Base64")


class Outcome(Strict):
    """A drawing's mask. Score and class are there if a model ran, and if it knows classes."""

    segmentation: Rle
    score: float | None = None
    proposed: str | None = None


class Imported(Strict):
    """How an object came from a file, by which it is known when that file comes again."""

    file: str
    id: int | str = Field(description="The annotation's id there")
    fingerprint: str = Field(description="Of its class and shape there")
    version: Key = Field(description="The version that the import gave the row")


class Item(Drawing):
    """An object."""

    image_id: RowNumber
    state: Literal["draft", "accepted", "suggested"] = "accepted"
    class_id: Key | None = None
    proposed: Name | None = Field(
        default=None, description="A model's name for the class, which holds until one is chosen"
    )
    segmentation: Rle | None = None
    box: tuple[Coordinate, Coordinate, Extent, Extent] | None = Field(
        default=None, description="x, y, width and height, which stand for the object while it has no mask"
    )
    pending: Literal["strokes", "edits"] | None = Field(
        default=None, description="What `segmentation` does not show yet"
    )
    origin: Literal["model", "edited", "imported"] | None = Field(
        default=None, description="Of a mask that came from elsewhere"
    )
    base_strokes: Annotated[int, Field(ge=0, description="How many of the first strokes came with that mask")] = 0
    score: FiniteFloat | None = None
    interaction_time: Seconds | None = None
    annotator: Name | None = None
    iscrowd: bool = False
    extra: dict[str, Any] = Field(default={}, description="An imported annotation's other keys")
    imported: Imported | None = None

    def new_strokes(self) -> list[Stroke]:
        return self.strokes[self.base_strokes :]

    @property
    def awaits_gestures(self) -> bool:
        """Whether its pending mask needs a model that takes more than edge strokes."""
        return self.pending == "strokes" and any(stroke.kind not in (None, "edge") for stroke in self.new_strokes())

    def unfinished_drawing(self) -> Drawing:
        """What makes the mask that is pending."""
        if self.pending == "edits":
            return Drawing(base=self.segmentation, edits=self.edits)
        return Drawing(base=self.base, strokes=self.new_strokes(), edits=self.edits)


class Class(Strict):
    name: Name
    merged_into: Key | None = None
    category: dict[str, Any] | None = Field(default=None, description="The category that it was imported as")


class Mark(Strict):
    """An image's status, under the image's id. Without a mark it is untouched or, with objects, in progress."""

    status: Literal["done", "skipped"]


class Write[T](Strict):
    id: Key
    base: Key | None = Field(
        default=None, description="The row's version as the writer last saw it; null for a new row"
    )
    value: T | None = Field(description="null deletes the row")


class Change(Strict):
    """Writes that happen together or not at all. Their rows get `id` as their version, and a repeat does nothing."""

    id: Key
    force: bool = Field(default=False, description="Write even over versions that the writer has not seen")
    classes: list[Write[Class]] = []
    marks: list[Write[Mark]] = []
    objects: list[Write[Item]] = []


class Trial(Strict):
    """One participant's drawing of one object of a study, under one condition."""

    reference: Key | None = Field(default=None, description="The project's `study` when it was drawn")
    participant: Name
    object: Annotated[str, Field(max_length=200)]
    condition: Literal["fine", "rough", "strokes"]
    strokes: Annotated[list[Stroke], Field(min_length=1, max_length=MAX_STROKES, description="Or a polygon's rings")]
    interaction_time: Seconds
