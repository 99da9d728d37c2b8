"""The texts of a page. A template shows each as a variable, whose value never runs as code."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape
from string import ascii_uppercase

from ...spec.fields import NOT_ASSESSED
from ...spec.situation import (
    NOT_VALIDATED,
    Figures,
    Situation,
    Total,
    best_number,
    describe_coverage,
    describe_dates,
    describe_interval,
    describe_people,
    key_total,
    worst_first,
)
from .buildings import Thinning
from .pages import Page

_LISTED_ZONES = 4
_SMALL_PRINT = (
    "Made with Aftermath. Locator: Natural Earth. Boundaries and names imply no endorsement."
)


def plain_texts(
    situation: Situation, page: Page, close_ups: int, *, has_pre: bool
) -> dict[str, str]:
    """Returns the texts without markup, by the names of their variables."""
    zone = page.figures
    parts = (_short(zone["name"], 120), _short(zone["code"], 40), describe_coverage(zone))
    texts = {
        "title": _short(situation["title"], 200),
        "subtitle": "Building damage: "
        + (" · ".join(filter(None, parts)) if page.is_zone else "overview"),
        "caution": NOT_VALIDATED,
    }
    after = f"After, {situation['post_date']}".strip(", ")
    before = f"Before, {situation['pre_date']}".strip(", ") if has_pre else after
    for number, letter in enumerate(ascii_uppercase[:close_ups], start=1):
        is_shown = number <= len(page.close_ups)
        texts[f"before_{number}"] = f"{letter}  {before}" * is_shown
        texts[f"after_{number}"] = (after if has_pre else "With the grades") * is_shown
    return texts


def html_texts(situation: Situation, page: Page, *, lists_zones: bool) -> dict[str, str]:
    """Returns the texts that are HTML, by the names of their variables."""
    dates = describe_dates(situation).items()
    sources = [
        f"<b>{escape(name)}:</b> {escape(_short(text, 600))}"
        for name, text in situation["sources"].items()
    ]
    parts = [_totals(page.figures, "Buildings in this zone" if page.is_zone else "Buildings")]
    if not page.is_zone:
        parts.append(_paragraph(situation["checking"]))
    if people := page.figures["people"]:
        rows = [(label, f"{number:,}") for label, number in describe_people(people).items()]
        parts.append(_table(["People", "Estimate"], rows))
    if page.is_zone:
        notes = ["For the whole area:", situation["checking"], *situation["cautions"]]
    else:
        parts.append(_worst_zones(situation["zones"]) if lists_zones else "")
        notes = situation["cautions"]
    parts += [_paragraph(_describe_thinning(page.thinning)), _paragraph(" ".join(notes))]
    return {
        "dates": "<br>".join(f"{label}: <b>{escape(text)}</b>" for label, text in dates),
        "totals": "".join(parts),
        "sources": " &nbsp; ".join([*sources, _SMALL_PRINT]),
    }


def _describe_thinning(thinning: Thinning) -> str:
    if thinning.step == 1:
        return ""
    if thinning.has_all_damaged:
        return f"At this scale, all damaged buildings are drawn, and 1 in {thinning.step} others."
    return f"At this scale, 1 in {thinning.step} buildings is drawn. The totals count all."


def _totals(figures: Figures, heading: str) -> str:
    is_corrected = any(each["corrected"] for each in figures["classes"])
    headings = [heading, "On the map", *["Estimate (95% interval)"] * is_corrected]

    def row(total: Total) -> list[str]:
        return [total["label"], f"{total['count']:,}", *[describe_interval(total)] * is_corrected]

    rows = [*map(row, reversed(figures["classes"]))]
    counted = (("Assessed", figures["assessed"]), (NOT_ASSESSED, figures["not_assessed"]))
    rows += [[label, f"{number:,}", *[""] * is_corrected] for label, number in counted]
    return _table(headings, rows, [*map(row, figures["sums"])])


def _worst_zones(zones: list[Figures]) -> str:
    worst = [each for each in worst_first(zones)[:_LISTED_ZONES] if best_number(key_total(each))]
    if not worst or len(zones) == 1:
        return ""
    rows = [
        (
            _short(each["name"], 45),
            f"{each['assessed']:,}",
            describe_interval(key_total(each)) or f"{key_total(each)['count']:,}",
        )
        for each in worst
    ]
    return _table(["Worst zones", "Assessed", key_total(worst[0])["label"]], rows)


def _table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], bold: Iterable[Sequence[str]] = ()
) -> str:
    def line(cells: Sequence[str], style: str) -> str:
        aligned = zip(cells, ['align="left"', *['align="right" nowrap'] * len(cells)])
        style = f'style="padding: 1px 5px; {style}"'
        return (
            f"<tr>{''.join(f'<td {how} {style}>{escape(text)}</td>' for text, how in aligned)}</tr>"
        )

    lines = [line(headings, "background-color: #dbe6f3; font-weight: bold")]
    lines += [line(each, "background-color: #f3f5f8" * (n % 2)) for n, each in enumerate(rows)]
    lines += [line(each, "background-color: #fff1cc; font-weight: bold") for each in bold]
    style = "margin-top: 4px; margin-bottom: 4px"
    return f'<table width="100%" cellspacing="0" style="{style}">{"".join(lines)}</table>'


def _paragraph(text: str) -> str:
    return f'<p style="margin: 4px 0">{escape(text)}</p>' if text else ""


def _short(text: str, length: int) -> str:
    """Returns the text on one line, cut off if it is longer."""
    text = " ".join(text.split())
    return text if len(text) <= length else text[: length - 1] + "…"
