"""Tables for spreadsheets."""

import csv
import io
from collections.abc import Iterable


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """It begins with the byte order mark, without which Excel does not read UTF-8."""

    def cell(value: object) -> object:
        """A spreadsheet would run text that starts like a formula."""
        return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value

    text = io.StringIO()
    csv.writer(text).writerows(map(cell, row) for row in rows)
    return "\ufeff" + text.getvalue()
