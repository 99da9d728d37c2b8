"""The layers of one page, styled for paper."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsApplication,
    QgsCategorizedSymbolRenderer,
    QgsCentroidFillSymbolLayer,
    QgsFeatureRenderer,
    QgsFillSymbol,
    QgsLinePatternFillSymbolLayer,
    QgsMapLayer,
    QgsMarkerSymbol,
    QgsPalLayerSettings,
    QgsRenderContext,
    QgsRendererCategory,
    QgsSimpleFillSymbolLayer,
    QgsSingleSymbolRenderer,
    QgsSymbol,
    QgsTextFormat,
    QgsVectorLayer,
    QgsVectorLayerSimpleLabeling,
)
from qgis.PyQt.QtGui import QColor

from ...spec.fields import NOT_ASSESSED
from ...spec.formats import LAYER_SEPARATOR
from ...spec.situation import NOT_ANALYSED, Total
from ...spec.style import GRADE_COLOURS, NOT_ASSESSED_COLOUR
from .buildings import NO_GRADE
from .pages import Page

_INK, _WHITE, _NAVY, _MARK, _CYAN = "#1c1c1c", "#ffffff", "#14304f", "#d7191c", "#00e5ff"
_SEE_THROUGH_MM = 3.5  # a building of this width shows its roof through its colour
_MANY_DOTS, _MANY_ZONES = 8000, 200
_ZONE_NAME = """if(length("zone_name") > 60, left("zone_name", 59) || '…', "zone_name")"""


@dataclass(frozen=True)
class PageLayers:
    """The vector layers of each frame, from the top down."""

    buildings: QgsVectorLayer  # it is also in the lists
    main: list[QgsMapLayer]
    close_up: list[QgsMapLayer]
    locator: list[QgsMapLayer]
    legend: list[QgsMapLayer]

    @property
    def all(self) -> list[Any]:
        return [*self.main, *self.close_up, *self.locator]


def page_layers(
    page: Page, overview: Page, zone_colours: QgsFeatureRenderer, *, are_hexagons: bool
) -> PageLayers:
    """Returns new layers for a page. Zones are coloured where buildings are too small to see."""
    classes = page.figures["classes"]
    buildings = _open(page.package, "buildings", "Buildings")
    dot_scale = 0.55 if page.drawn > _MANY_DOTS else 1.5 if page.building_mm else 1
    _colour_buildings(buildings, classes, page.building_mm, dot_scale)
    near = _open(page.package, "close_up_buildings", "Buildings in the close-ups")
    _colour_buildings(near, classes, None, 1.3)

    frames = _open(page.package, "close_ups", "Close-up", _cased_outline(_WHITE, 0.45))
    _label(frames, '"value"', _text(13, _WHITE, _INK), outside=True)
    not_analysed = _open(page.package, "not_analysed", NOT_ANALYSED, _hatching())
    own, outlines, fills = [], [], []
    if page.is_zone:
        own.append(_open(page.package, "subject", "This zone", _cased_outline(_CYAN, 0.7)))
    zones = _open(page.package, "zones", "Zone", _cased_outline("#fff3b0", 0.3))
    if not are_hexagons:
        _label(zones, _ZONE_NAME, _text(10, _INK, _WHITE))
    if not page.building_mm:
        _colour_zones(zones, zone_colours, "Hexagons" if are_hexagons else "Zones")
        fills.append(zones)
    elif not are_hexagons:
        outlines.append(zones)
    return PageLayers(
        buildings,
        [frames, *own, *outlines, buildings, not_analysed, *fills],
        [near],
        _locator(page, overview),
        [buildings, not_analysed, *outlines, *fills],
    )


def _colour_zones(layer: QgsVectorLayer, colours: Any, title: str) -> None:
    """Gives the zones the colours that they have in the zone layer, with finer edges."""
    renderer = colours.clone()
    for symbol in renderer.symbols(QgsRenderContext()):
        if isinstance(fill := symbol.symbolLayer(0), QgsSimpleFillSymbolLayer):
            fill.setStrokeColor(QColor(_INK))
            fill.setStrokeWidth(0.1 if layer.featureCount() > _MANY_ZONES else 0.4)
    layer.setRenderer(renderer)
    layer.setName(title)


def _locator(page: Page, overview: Page) -> list[QgsMapLayer]:
    """A zone is shown among the others, and the whole area on QGIS's own map of the world."""
    subject = _open(page.package, "subject", "Place of the map", _fill("215,25,28,150", _MARK, 0.3))
    if page.is_zone:
        zones = _open(overview.package, "zones", "All zones", _fill("0,0,0,0", "#7d8896", 0.12))
        area = _open(overview.package, "subject", "Analysed area", _fill("#f7f5ef", _NAVY, 0.3))
        if zones.featureCount() <= _MANY_ZONES:
            return [subject, zones, area]
        return [_with_ring(subject), area]
    world = Path(QgsApplication.pkgDataPath(), "resources", "data", "world_map.gpkg")
    countries = _open(world, "countries", "Countries", _fill("0,0,0,0", "#6b7684", 0.2))
    provinces = _open(world, "states_provinces", "Provinces", _fill("#f7f5ef", "#c9c6bd", 0.1))
    _label(countries, 'upper("NAME")', _text(8, _NAVY, _WHITE))
    _label(provinces, '"name"', _text(6, "#555555", "#f7f5ef"))
    return [_with_ring(subject), countries, provinces]


def _with_ring(layer: Any) -> Any:
    """Marks a place that is too small to see."""
    ring = {"color": "215,25,28,70", "outline_color": _MARK, "outline_width": "0.5", "size": "3.5"}
    marker = QgsCentroidFillSymbolLayer()
    marker.setSubSymbol(QgsMarkerSymbol.createSimple(ring))
    marker.setPointOnAllParts(False)
    layer.renderer().symbol().appendSymbolLayer(marker)
    return layer


def _open(package: Path, table: str, name: str, symbol: QgsSymbol | None = None) -> QgsVectorLayer:
    options = QgsVectorLayer.LayerOptions(False)
    layer = QgsVectorLayer(f"{package}{LAYER_SEPARATOR}{table}", name, "ogr", options)
    if symbol:
        layer.setRenderer(QgsSingleSymbolRenderer(symbol))
    return layer


def _colour_buildings(
    layer: QgsVectorLayer, classes: Sequence[Total], width_mm: float | None, dot_scale: float
) -> None:
    """Without a width, the buildings are only outlined. The file has the worst last, so on top."""
    entries = [(each["grades"], each["label"], class_colour(each)) for each in reversed(classes)]
    categories = []
    for grades, label, colour in [*entries, ([NO_GRADE], NOT_ASSESSED, NOT_ASSESSED_COLOUR)]:
        edge = _WHITE if colour == GRADE_COLOURS[-1] else _INK
        if layer.geometryType() == Qgis.GeometryType.Point:
            size_mm = dot_scale * (1.1 + 0.25 * max(grades[0], 0))
            dot = {"color": colour, "size": size_mm, "outline_color": edge, "outline_width": 0.08}
            dot["outline_style"] = "solid" if dot_scale >= 1 else "no"
            symbol: Any = QgsMarkerSymbol.createSimple({n: str(each) for n, each in dot.items()})
        elif width_mm is None:
            symbol = _cased_outline(colour, 0.25, "255,255,255,150" if edge == _WHITE else None)
        else:
            inside = QColor(colour)
            inside.setAlpha(255 if width_mm < _SEE_THROUGH_MM else 185)
            symbol = _fill(inside.name(QColor.NameFormat.HexArgb), edge, 0.12)
        categories.append(
            QgsRendererCategory(grades if len(grades) > 1 else grades[0], symbol, label)
        )
    layer.setRenderer(QgsCategorizedSymbolRenderer("value", categories))


def class_colour(total: Total) -> str:
    """Returns the colour of a class of grades."""
    return GRADE_COLOURS[total["grades"][0]]


def _fill(colour: str, edge: str, width_mm: float) -> Any:
    properties = {"outline_color": edge, "outline_width": str(width_mm), "joinstyle": "round"}
    symbol: Any = QgsFillSymbol.createSimple(properties | {"color": colour})
    if colour.startswith("#"):
        symbol.setColor(QColor(colour))
    return symbol


def _cased_outline(colour: str, width_mm: float, casing: str | None = _INK) -> Any:
    """Returns a line with a darker or lighter edge, which shows on any imagery."""
    symbol = _fill("0,0,0,0", casing or colour, width_mm + 0.4 * bool(casing))
    line = _fill("0,0,0,0", colour, width_mm)
    symbol.appendSymbolLayer(line.takeSymbolLayer(0))
    return symbol


def _hatching() -> Any:
    symbol, lines = _fill("255,255,255,165", "#777777", 0.12), QgsLinePatternFillSymbolLayer()
    lines.setLineAngle(45)
    lines.setDistance(2)
    lines.setColor(QColor("#8a8a8a"))
    lines.setLineWidth(0.12)
    symbol.appendSymbolLayer(lines)
    return symbol


def _text(size: float, colour: str, halo: str) -> QgsTextFormat:
    text = QgsTextFormat()
    text.setSize(size)
    text.setForcedBold(size >= 8)
    text.setColor(QColor(colour))
    text.buffer().setEnabled(True)
    text.buffer().setSize(size / 12)
    text.buffer().setColor(QColor(halo))
    return text


def _label(
    layer: QgsVectorLayer, expression: str, text: QgsTextFormat, *, outside: bool = False
) -> None:
    """A field's value is drawn as it is: QGIS runs no expression that is inside a value."""
    settings, placements = QgsPalLayerSettings(), Qgis.LabelPlacement
    settings.fieldName, settings.isExpression, settings.autoWrapLength = expression, True, 22
    settings.placement = placements.OutsidePolygons if outside else placements.Horizontal
    settings.multilineAlign = Qgis.LabelMultiLineAlignment.Center
    settings.priority, settings.dist = (10 if outside else 5), 0.6
    settings.obstacleSettings().setIsObstacle(False)
    settings.thinningSettings().setMinimumFeatureSize(0 if outside else 14)
    settings.setFormat(text)
    layer.setLabeling(QgsVectorLayerSimpleLabeling(settings))
    layer.setLabelsEnabled(True)
