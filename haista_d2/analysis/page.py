"""The report's parts, and the page and the CSV files that they become."""

import base64
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2

from ..formats.atomic import write_text
from ..formats.tables import csv_text
from .statistics import Estimate


@dataclass(frozen=True)
class Missing:
    """A cell that says why it has no figure."""

    why: str


@dataclass(frozen=True)
class Precise:
    """A number that needs more than one decimal."""

    value: float


@dataclass(frozen=True)
class Table:
    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[Any]]
    note: str = ""

    def csv(self) -> str:
        """An interval takes three columns."""
        wide = [any(isinstance(row[place], Estimate) for row in self.rows) for place in range(len(self.headers))]
        headers = [
            [name, f"{name} low", f"{name} high"][: 3 if is_wide else 1]
            for name, is_wide in zip(self.headers, wide, strict=True)
        ]
        rows = [[_plain(cell, is_wide) for cell, is_wide in zip(row, wide, strict=True)] for row in self.rows]
        return csv_text([value for group in row for value in group] for row in (headers, *rows))


def _plain(cell: Any, wide: bool) -> list[Any]:
    values = list(vars(cell).values()) if isinstance(cell, Estimate | Missing | Precise) else [cell]
    return values + [""] * (3 - len(values)) * wide


@dataclass(frozen=True)
class Picture:
    content: bytes
    kind: str  # png or jpeg
    caption: str


@dataclass(frozen=True)
class Group:
    """Parts that fold away under a title."""

    title: str
    parts: Sequence[Any]
    open: bool = False


@dataclass
class Section:
    title: str
    parts: list[Any] = field(default_factory=list)  # text, Tables, Groups, Pictures and lists of Pictures


def write_report(path: Path, sections: Sequence[Section]) -> Path:
    """Writes the page, and returns the folder beside it that has its tables."""
    titled = [pair for section in sections for pair in _tables(section.parts, "")]
    tables = [table for _, table in titled]
    names = {
        id(table): f"{number:02d}_{_slug(table.title)}{f'__{_slug(group)}' if group else ''}.csv"
        for number, (group, table) in enumerate(titled, 1)
    }
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters.update(
        uri=_uri, file_name=lambda table: names[id(table)], kind=lambda part: type(part).__name__
    )
    page = environment.from_string(Path(__file__).with_name("page.html").read_text("utf-8")).render(sections=sections)

    folder = path.with_name(f"{path.stem}_tables")
    listing = folder / ".written"
    for name in set(listing.read_text().split()) - set(names.values()) if listing.is_file() else []:
        (folder / Path(name).name).unlink(missing_ok=True)
    for table in tables:
        write_text(folder / names[id(table)], table.csv())
    write_text(listing, "\n".join(names.values()))
    write_text(path, page)
    return folder


def _tables(parts: Sequence[Any], group: str) -> Iterator[tuple[str, Table]]:
    """Each table, after the title of its group."""
    for part in parts:
        if isinstance(part, Table):
            yield group, part
        elif isinstance(part, Group):
            yield from _tables(part.parts, part.title)


def _slug(title: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", title.lower())[:90].strip("_")


def _uri(content: bytes | str, media_type: str) -> str:
    encoded = base64.b64encode(content.encode() if isinstance(content, str) else content)
    return f"data:{media_type};base64,{encoded.decode()}"
