"""The totals that a zone layer carries in its style, so that a map shows the very same numbers."""

from __future__ import annotations

import json
from html import escape
from typing import TypedDict

from .situation import Situation

PROPERTY = "aftermath/totals"  # the layer's custom property, whose value is JSON


class StoredTotals(TypedDict):
    """What `summarize` found, and what it was given."""

    situation: Situation
    are_hexagons: bool
    layer_grades: list[int]  # how many rows of the damage layer had each value of `damage`


def with_totals(qml: str, totals: StoredTotals) -> str:
    """Returns a zone layer's style with the totals, without the lists that no map shows."""
    situation = {**totals["situation"], "facilities": [], "breakdown": []}
    text = escape(json.dumps({**totals, "situation": situation}, separators=(",", ":")), False)
    text = text.replace("'", "&#39;")
    option = f"<Option type='QString' name='{PROPERTY}' value='{text}'/>"
    properties = f"<customproperties><Option type='Map'>{option}</Option></customproperties>"
    styled = qml.replace('styleCategories="', 'styleCategories="CustomProperties|', 1)
    return styled.replace("</qgis>", f"{properties}</qgis>")
