"""The workbook: the totals, every zone, what was hit, the sources and the method."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import xlsxwriter  # type: ignore[import-untyped]

from ...spec.fields import NOT_ASSESSED
from ...spec.situation import (
    NOT_VALIDATED,
    Figures,
    Situation,
    Total,
    describe_coverage,
    describe_dates,
    describe_people,
    key_total,
)
from ...spec.staging import unwritable

Cell = str | int | float | None  # a float is a share, but in the columns of _DEGREES
Row = Mapping[str, Cell]  # by the heading of each column

_DEGREES = ("Latitude", "Longitude")
_LINE_HEIGHT, _NUMBER_WIDTH, _MAX_TEXT_WIDTH = 15, 13, 45
_COLUMNS_PER_PAGE = 12
_SUMMARY_WIDTHS = (48, 14, 14, 14, 14, 14)
_HEADING = {"bold": True, "bg_color": "#e8e8e8", "text_wrap": True, "valign": "top"}
_FORMATS: dict[str, dict[str, Any]] = {
    "title": {"bold": True, "font_size": 16, "text_wrap": True, "valign": "top"},
    "heading": _HEADING,
    "number heading": {**_HEADING, "align": "right"},
    "paragraph": {"text_wrap": True, "valign": "top"},
    "text": {
        "num_format": "@",
        "align": "left",
    },  # so that it stays text when a reader edits the cell
    "count": {"num_format": "#,##0"},
    "share": {"num_format": "0.0%"},
    "degrees": {"num_format": "0.000000"},
}


def write_workbook(path: Path, situation: Situation) -> None:
    """Writes the sheets that have something to show. No cell holds a formula or a link."""
    try:
        with xlsxwriter.Workbook(path, {"in_memory": True}) as workbook:
            sheets = _Sheets(workbook)
            _write_summary(sheets, situation)
            sheets.add_table("Zones", list(map(_zone_row, situation["zones"])))
            field = f"Value of {situation['breakdown_field']}"
            groups = [{field: each["name"], **_figures(each)} for each in situation["breakdown"]]
            sheets.add_table("Breakdown", groups)
            sheets.add_table("Facilities", list(_facility_rows(situation)))
            sheets.add("Sources and method", (24, 100))
            for name, text in situation["sources"].items():
                sheets.write_pair(name, text)
            for number, text in enumerate(situation["method"]):
                sheets.write_pair("" if number else "Method", text)
    except xlsxwriter.exceptions.FileCreateError as error:
        raise unwritable(path, error) from error


def _write_summary(sheets: _Sheets, situation: Situation) -> None:
    whole = situation["whole"]
    sheets.add("Summary", _SUMMARY_WIDTHS)
    sheets.write_paragraph(situation["title"], "title")
    sheets.write_paragraph(NOT_VALIDATED)
    for name, text in describe_dates(situation).items():
        sheets.write_rows([[name, text]])
    rows = [
        {"Buildings": each["label"], **_total(each), "Share": each["share"]}
        for each in (*whole["classes"], *whole["sums"])
    ]
    sheets.write_table(rows)
    sheets.write_rows([["Assessed", whole["assessed"]], [NOT_ASSESSED, whole["not_assessed"]]])
    if whole["people"]:
        people = describe_people(whole["people"]).items()
        sheets.write_table([{"People": label, "Number": number} for label, number in people])
    sheets.write_rows([[]])
    for text in (situation["checking"], *situation["cautions"]):
        sheets.write_paragraph(text)


def _total(total: Total) -> dict[str, Cell]:
    found: dict[str, Cell] = {"On the map": total["count"]}
    if corrected := total["corrected"]:
        found["Corrected"] = corrected["estimate"]
        found["95% interval from"], found["95% interval to"] = corrected["low"], corrected["high"]
    return found


def _zone_row(zone: Figures) -> Row:
    about = {"Zone": zone["name"], "Code": zone["code"], "Coverage": describe_coverage(zone)}
    return {**about, **_figures(zone)}


def _figures(figures: Figures) -> Row:
    """A group without assessed buildings gets empty cells, since 0 would say "no damage"."""
    found: dict[str, Cell] = {
        "Buildings assessed": figures["assessed"],
        "Buildings not assessed": figures["not_assessed"],
    }
    totals, key = (*figures["classes"], *figures["sums"]), key_total(figures)
    if figures["assessed"]:
        found |= {f"{each['label']}: on the map": each["count"] for each in totals}
        found[f"{key['label']}: share"] = key["share"]
    if figures["people"]:
        found |= describe_people(figures["people"], is_assessed=figures["assessed"] > 0)
    for each in (each for each in totals if each["corrected"]):
        found |= {f"{each['label']}: {name.lower()}": n for name, n in _total(each).items()}
    return found


def _facility_rows(situation: Situation) -> Iterable[Row]:
    for each in situation["facilities"]:
        graded_by = "a person" if each["is_checked"] else "the model"
        yield {
            "Name": each["name"],
            "Use": each["use"],
            "Zone": each["zone"],
            "Damage": each["label"],
            "Graded by": None if each["grade"] is None else graded_by,
            **dict(zip(_DEGREES, each["position"])),
        }


class _Sheets:
    """Writes sheets one after another, each from the top down."""

    def __init__(self, workbook: xlsxwriter.Workbook) -> None:
        self._workbook, self._row = workbook, 0
        self._formats = {name: workbook.add_format(each) for name, each in _FORMATS.items()}

    def add(self, name: str, widths: Sequence[int]) -> None:
        """Begins a sheet with columns of these widths, in characters."""
        self._sheet, self._widths, self._row = self._workbook.add_worksheet(name), widths, 0
        self._sheet.set_landscape()
        self._sheet.fit_to_pages(1, 0)
        for column, width in enumerate(widths):
            self._sheet.set_column(column, column, width)

    def add_table(self, name: str, rows: Sequence[Row]) -> None:
        """Adds a sheet that is one table with a filter, unless there are no rows."""
        if not rows:
            return
        headings = _headings(rows)
        texts = ([n for row in rows if isinstance(n := row.get(each), str)] for each in headings)
        lengths = (max(map(len, each), default=0) + 2 for each in texts)
        self.add(name, [min(max(each, _NUMBER_WIDTH), _MAX_TEXT_WIDTH) for each in lengths])
        self.write_table(rows)
        self._sheet.freeze_panes(1, 1)
        self._sheet.fit_to_pages(math.ceil(len(headings) / _COLUMNS_PER_PAGE), 0)
        self._sheet.repeat_rows(0)
        self._sheet.repeat_columns(0)
        self._sheet.autofilter(0, 0, len(rows), len(headings) - 1)

    def write_table(self, rows: Sequence[Row]) -> None:
        """Writes headings and rows, after an empty row if the sheet has begun."""
        headings = _headings(rows)
        self._row += self._row > 0
        for column, each in enumerate(headings):
            has_numbers = any(isinstance(row.get(each), (int, float)) for row in rows)
            self._write_text(column, each, "number heading" if has_numbers else "heading")
        self._end_row(max(map(_lines, headings, self._widths)))
        floats = "degrees" if _DEGREES[0] in headings else "share"
        self.write_rows(([row.get(each) for each in headings] for row in rows), floats)

    def write_rows(self, rows: Iterable[Sequence[Cell]], floats: str = "share") -> None:
        """Writes cells from the first column on. `floats` names the format of fractions."""
        for row in rows:
            for column, cell in enumerate(row):
                if isinstance(cell, str):
                    self._write_text(column, cell, "text")
                elif cell is not None:
                    style = self._formats["count" if isinstance(cell, int) else floats]
                    self._sheet.write_number(self._row, column, cell, style)
            self._row += 1

    def write_paragraph(self, text: str, style: str = "paragraph") -> None:
        """Writes a text across all the columns."""
        last, scale = len(self._widths) - 1, 1.6 if style == "title" else 1
        self._sheet.merge_range(self._row, 0, self._row, last, "", self._formats[style])
        self._write_text(0, text, style)
        self._end_row(scale * _lines(text, sum(self._widths) / scale))

    def write_pair(self, name: str, text: str) -> None:
        """Writes a heading, and a paragraph beside it."""
        self._write_text(0, name, "heading")
        self._write_text(1, text, "paragraph")
        self._end_row(_lines(text, self._widths[1]))

    def _write_text(self, column: int, text: str, style: str) -> None:
        # XlsxWriter would take a text between these tags for its own XML.
        if text.startswith("<r>") and text.endswith("</r>"):
            text += " "
        if text:
            self._sheet.write_string(self._row, column, text, self._formats[style])

    def _end_row(self, lines: float) -> None:
        self._sheet.set_row(self._row, _LINE_HEIGHT * lines)
        self._row += 1


def _headings(rows: Sequence[Row]) -> list[str]:
    """Some rows lack cells, so the longest gives the order of the columns."""
    longest: Row = max(rows, key=len)
    return list(longest)


def _lines(text: str, width: float) -> int:
    return max(len(textwrap.wrap(text, math.floor(width))), 1)
