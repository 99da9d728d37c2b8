"""The look of the result layers, as QML, which QGIS applies and a GeoPackage can store."""

from __future__ import annotations

from collections.abc import Mapping
from xml.etree.ElementTree import Element, SubElement, tostring  # nosec B405

from .fields import NOT_ASSESSED, Outcome

# Each is darker than the last, so the order survives colour blindness and a grey print.
GRADE_COLOURS = ("#c6ecff", "#ffc233", "#e8590c", "#8c0a50")
NOT_ASSESSED_COLOUR = "#8a8a8a"

_FILL_ALPHA = 215
_DARK_OUTLINE = "#1c1c1c"
_LIGHT_OUTLINE = "#ffffff"
# A dark fill needs a light edge to stand out from dark ground.
_OUTLINES = (_DARK_OUTLINE, _DARK_OUTLINE, _DARK_OUTLINE, _LIGHT_OUTLINE)

_Category = tuple[str, str, str, list[Element]]  # value, its type, label, symbol layers


def damage_style(labels: Mapping[int, str]) -> str:
    """The style for polygons whose `damage` takes these values, with their words."""
    entries: list[_Category] = [
        (str(grade), "int", label, [_fill(GRADE_COLOURS[grade], _OUTLINES[grade])])
        for grade, label in sorted(labels.items())
    ]
    return _categorised("damage", entries, NOT_ASSESSED)


def outcome_style() -> str:
    """The style for an evaluated layer. Errors are warm, and the missed damage is darkest."""
    looks = {
        Outcome.TRUE_NEGATIVE: ("#c6ecff", _DARK_OUTLINE),
        Outcome.TRUE_POSITIVE: ("#2b8cbe", _LIGHT_OUTLINE),
        Outcome.FALSE_POSITIVE: ("#ffc233", _DARK_OUTLINE),
        Outcome.FALSE_NEGATIVE: ("#8c0a50", _LIGHT_OUTLINE),
    }
    entries: list[_Category] = [
        (outcome.value, "string", outcome.value.capitalize(), [_fill(*look)])
        for outcome, look in looks.items()
    ]
    return _categorised("outcome", entries, "Not compared")


def _categorised(field: str, entries: list[_Category], null_label: str) -> str:
    entries = [*entries, ("", "NULL", null_label, _hatched_grey())]
    root = Element("qgis", version="3.34.0", styleCategories="Symbology")
    renderer = SubElement(root, "renderer-v2", type="categorizedSymbol", attr=field)
    categories, symbols = SubElement(renderer, "categories"), SubElement(renderer, "symbols")
    for number, (value, value_type, label, layers) in enumerate(entries):
        name = str(number)
        SubElement(
            categories,
            "category",
            value=value,
            type=value_type,
            label=label,
            symbol=name,
            render="true",
        )
        SubElement(symbols, "symbol", type="fill", name=name).extend(layers)
    return tostring(root, encoding="unicode")


def _hatched_grey() -> list[Element]:
    hatch = _symbol_layer(
        "LinePatternFill",
        color=_rgba(_LIGHT_OUTLINE),
        angle="45",
        distance="1",
        line_width="0.2",
    )
    return [_fill(NOT_ASSESSED_COLOUR, _DARK_OUTLINE), hatch]


def _fill(colour: str, outline: str) -> Element:
    return _symbol_layer(
        "SimpleFill",
        color=_rgba(colour, _FILL_ALPHA),
        outline_color=_rgba(outline),
        # Zoomed out, an outline of fixed width would hide the colour of a small building.
        outline_width="0.5",
        outline_width_unit="RenderMetersInMapUnits",
        outline_width_map_unit_scale="3x:0,0,1,0.01,1,0.35",
    )


def _symbol_layer(kind: str, **options: str) -> Element:
    layer = Element("layer", {"class": kind})
    parent = SubElement(layer, "Option", type="Map")
    for name, value in options.items():
        SubElement(parent, "Option", type="QString", name=name, value=value)
    return layer


def _rgba(colour: str, alpha: int = 255) -> str:
    return ",".join(map(str, (*bytes.fromhex(colour[1:]), alpha)))
