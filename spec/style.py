"""The look of the result layers, as QML, which QGIS applies and a GeoPackage can store."""

from __future__ import annotations

from collections.abc import Mapping
from xml.etree.ElementTree import Element, SubElement, tostring  # nosec B405

from .fields import NOT_ASSESSED, PICTURE_FIELD, Outcome

# Each is darker than the last, so the order survives colour blindness and a grey print.
GRADE_COLOURS = ("#c6ecff", "#ffc233", "#e8590c", "#8c0a50")
NOT_ASSESSED_COLOUR = "#8a8a8a"
# From which share of major damage and destroyed buildings a zone gets each colour.
SEVERITY_STEPS = (
    (0.0, "Under 2%", "#c6ecff"),
    (0.02, "2 to 10%", "#ffe9a8"),
    (0.1, "10 to 25%", "#ffc233"),
    (0.25, "25 to 50%", "#e8590c"),
    (0.5, "50% or more", "#8c0a50"),
)
# Each stop's share of the display range, colour and opacity. Quiet ground stays clear.
HEAT_RAMP = (
    (0.0, "#ffe94d", 0),
    (0.12, "#ffe94d", 0),
    (0.35, "#ffc233", 110),
    (0.65, "#e8590c", 150),
    (1.0, "#b00a2c", 170),
)

_FILL_ALPHA = 215
_LABELLED_RANKS = 20
_DARK_OUTLINE = "#1c1c1c"
_LIGHT_OUTLINE = "#ffffff"
# A dark fill needs a light edge to stand out from dark ground.
_OUTLINES = (_DARK_OUTLINE, _DARK_OUTLINE, _DARK_OUTLINE, _LIGHT_OUTLINE)

_Category = tuple[str, str, str, list[Element]]  # value, its type, label, symbol layers


def damage_style(labels: Mapping[int, str], *, for_points: bool = False) -> str:
    """The style for features whose `damage` takes these values, with their words."""
    draw = _marker if for_points else _fill
    entries: list[_Category] = [
        (str(grade), "int", label, [draw(GRADE_COLOURS[grade], _OUTLINES[grade])])
        for grade, label in sorted(labels.items())
    ]
    unseen = [_marker(NOT_ASSESSED_COLOUR, _DARK_OUTLINE)] if for_points else _hatched_grey()
    entries.append(("", "NULL", NOT_ASSESSED, unseen))
    return _qml(_categorised("damage", entries, "marker" if for_points else "fill"))


def zone_style() -> str:
    entries: list[_Category] = [
        (str(step), "int", f"{label} major or destroyed", [_fill(colour, _DARK_OUTLINE)])
        for step, (_, label, colour) in enumerate(SEVERITY_STEPS)
    ]
    step = " + ".join(f'("s_severe" >= {share})' for share, _, _ in SEVERITY_STEPS[1:])
    return _qml(_categorised(step, [*entries, ("", "NULL", "Nothing assessed", _hatched_grey())]))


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
    return _qml(_categorised("outcome", [*entries, ("", "NULL", "Not compared", _hatched_grey())]))


def heat_style(low: float, high: float) -> str:
    """A see-through overlay."""
    limits = {"classificationMin": repr(low), "classificationMax": repr(high)}
    pipe = Element("pipe")
    renderer = SubElement(pipe, "rasterrenderer", limits, type="singlebandpseudocolor", band="1")
    shader = SubElement(
        SubElement(renderer, "rastershader"),
        "colorrampshader",
        colorRampType="INTERPOLATED",
        minimumValue=repr(low),
        maximumValue=repr(high),
    )
    for share, colour, alpha in HEAT_RAMP:
        value = low + share * (high - low)
        SubElement(
            shader, "item", value=repr(value), label=f"{value:.2f}", color=colour, alpha=str(alpha)
        )
    return _qml(pipe)


def hotspot_style() -> str:
    """Outlines, which leave the ground visible, with the highest ranks written beside them."""
    renderer = Element("renderer-v2", type="singleSymbol")
    SubElement(SubElement(renderer, "symbols"), "symbol", type="fill", name="0").extend(
        _symbol_layer("SimpleLine", line_color=_rgba(colour), line_width=width)
        for colour, width in ((_LIGHT_OUTLINE, "0.6"), (GRADE_COLOURS[3], "0.3"))
    )
    return _qml(renderer, _rank_labels())


def photo_style() -> str:
    """Points whose map tip shows the heatmap."""
    looks = (("1", "Likely damage", GRADE_COLOURS[3], "3.4"), ("0", "Looks normal", "#c6ecff", "2"))
    entries: list[_Category] = [
        (value, "int", label, [_marker(colour, _LIGHT_OUTLINE, size)])
        for value, label, colour, size in looks
    ]
    tip = Element("mapTip", enabled="1")
    tip.text = (
        f'<b>[% "rank" %]. [% {_escaped("photo")} %]</b><br>Score [% round("score", 2) %]<br>'
        f'<img src="[% {_escaped(PICTURE_FIELD.name)} %]">'
    )
    return _qml(_categorised("anomalous", entries, "marker"), _rank_labels(), tip)


def _escaped(field: str) -> str:
    """An expression for the field's text in HTML. It is empty where a format lacks the field."""
    value = f"coalesce(map_get(attributes(), '{field}'), '')"
    return f"replace({value}, array('&', '<', '\"'), array('&amp;', '&lt;', '&quot;'))"


def _rank_labels() -> Element:
    labeling = Element("labeling", type="simple")
    settings = SubElement(labeling, "settings")
    text = SubElement(
        settings,
        "text-style",
        fieldName=f'if("rank" <= {_LABELLED_RANKS}, "rank", NULL)',
        isExpression="1",
        fontSize="10",
        fontWeight="75",
        textColor=_rgba(_DARK_OUTLINE),
    )
    halo = _rgba(_LIGHT_OUTLINE)
    SubElement(text, "text-buffer", bufferDraw="1", bufferSize="0.8", bufferColor=halo)
    SubElement(settings, "placement", placement="0", dist="1.5", distUnits="MM")
    SubElement(settings, "rendering", drawLabels="1", obstacle="0")
    return labeling


def _qml(*parts: Element) -> str:
    categories = "Symbology|Labeling|MapTips"
    root = Element("qgis", version="3.34.0", styleCategories=categories, labelsEnabled="1")
    root.extend(parts)
    return tostring(root, encoding="unicode")


def _categorised(field: str, entries: list[_Category], symbol: str = "fill") -> Element:
    renderer = Element("renderer-v2", type="categorizedSymbol", attr=field)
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
        SubElement(symbols, "symbol", type=symbol, name=name).extend(layers)
    return renderer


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


def _marker(colour: str, outline: str, size: str = "2.4") -> Element:
    return _symbol_layer(
        "SimpleMarker", color=_rgba(colour), outline_color=_rgba(outline), size=size
    )


def _symbol_layer(kind: str, **options: str) -> Element:
    layer = Element("layer", {"class": kind})
    parent = SubElement(layer, "Option", type="Map")
    for name, value in options.items():
        SubElement(parent, "Option", type="QString", name=name, value=value)
    return layer


def _rgba(colour: str, alpha: int = 255) -> str:
    return ",".join(map(str, (*bytes.fromhex(colour[1:]), alpha)))
