"""Fills a template with one page of the map. Use it on the main thread."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from html import escape
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsExpressionContextUtils,
    QgsFeatureRenderer,
    QgsLayoutItemLabel,
    QgsLayoutItemLegend,
    QgsLayoutItemMap,
    QgsLayoutItemScaleBar,
    QgsMapLayer,
    QgsMapLayerLegendUtils,
    QgsPathResolver,
    QgsPrintLayout,
    QgsProject,
    QgsRasterLayer,
    QgsReadWriteContext,
    QgsRectangle,
    QgsRenderContext,
)
from qgis.PyQt import sip
from qgis.PyQt.QtGui import QFont, QTextDocument
from qgis.PyQt.QtXml import QDomDocument

from ...spec.errors import UserError
from ...spec.stored_totals import StoredTotals
from .layers import PageLayers, page_layers
from .pages import Frames, Page
from .texts import html_texts, plain_texts

TEMPLATE = Path(__file__).with_name("damage-map.qpt")

_LOCATOR_M = 900_000
_GRID_LINES = 8  # at most, across the map
_GRID_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 18_000, 36_000)
_ROUND_METRES = tuple(base * 10**power for power in range(7) for base in (1, 2, 5))
_HTML_PX_PER_MM, _MIN_FONT_PX = 3.77, 6  # QGIS draws HTML at this scale
_KILOMETRES_FROM_M, _SCALE_SEGMENT_MM, _LEGEND_DOT_MM = 10_000, 16, 2.2


@dataclass(frozen=True)
class Content:
    """All that the pages of one map show."""

    totals: StoredTotals
    crs: QgsCoordinateReferenceSystem
    pages: list[Page]
    post: list[QgsRasterLayer]
    pre: list[QgsRasterLayer]
    zone_colours: QgsFeatureRenderer


class Sheet:
    """A layout from a template. Its items are found by their ids, and only "map" must be there."""

    def __init__(self, template: Path, project: QgsProject) -> None:
        self.layout = _load(template, project)
        self.map = self._frame("map")
        if self.map is None or self.map.page() != 0:
            sip.delete(self.layout)
            raise UserError(
                f"'{template}' is no layout template with a map whose item id is 'map' on its "
                "first page. Start from a layout that Aftermath made, and keep its items' ids."
            )
        self.layout.setReferenceMap(self.map)
        self._after = list(takewhile(bool, (self._frame(f"after-{n}") for n in count(1))))
        self._sizes = {each: each.textFormat().size() for each in self._items(QgsLayoutItemLabel)}

    @property
    def frames(self) -> Frames:
        first = (self._after or [self.map])[0].rect()
        return Frames(self.map.rect().size(), len(self._after), first.height() / first.width())

    def show(self, content: Content, page: Page, image: Sequence[QgsMapLayer]) -> PageLayers:
        """Shows a page over this image. Returns its new layers, which the caller must keep."""
        totals, crs = content.totals, content.crs
        layers = page_layers(
            page, content.pages[0], content.zone_colours, are_hexagons=totals["are_hexagons"]
        )
        _aim(self.map, crs, page.extent, [*layers.main, *image])
        self._space_grids()
        self._show_close_ups(content, page, layers)
        if locator := self._frame("locator"):
            around = QgsRectangle.fromCenterAndSize(page.extent.center(), _LOCATOR_M, 1)
            around.combineExtentWith(page.extent.scaled(2))
            locator.setBackgroundEnabled(not page.is_zone)  # it is the colour of the sea
            _aim(locator, crs, content.pages[0].extent if page.is_zone else around, layers.locator)
        for legend in self._items(QgsLayoutItemLegend):
            legend.setAutoUpdateModel(False)
            legend.model().rootGroup().clear()
            for layer in layers.legend:
                _add_to_legend(legend, layer)
        for bar in self._items(QgsLayoutItemScaleBar):
            is_far, units = page.extent.width() > _KILOMETRES_FROM_M, Qgis.DistanceUnit
            bar.setUnits(units.Kilometers if is_far else units.Meters)
            bar.setUnitLabel("km" if is_far else "m")
            room = _SCALE_SEGMENT_MM * page.extent.width() / self.map.rect().width()
            metres = max(each for each in _ROUND_METRES if each <= room)
            bar.setUnitsPerSegment(metres / 1000 if is_far else metres)
            bar.refresh()
        situation = totals["situation"]
        self._write(
            plain_texts(situation, page, len(self._after), has_pre=bool(content.pre)),
            html_texts(situation, page, lists_zones=not totals["are_hexagons"]),
        )
        return layers

    def _frame(self, name: str) -> Any:
        item = self.layout.itemById(name)
        return item if isinstance(item, QgsLayoutItemMap) else None

    def _items(self, kind: type) -> list[Any]:
        return [each for each in self.layout.items() if isinstance(each, kind)]

    def _space_grids(self) -> None:
        for grid in self.map.grids().asList():
            crs = grid.crs() if grid.crs().isValid() else self.map.crs()
            transform = QgsCoordinateTransform(self.map.crs(), crs, self.layout.project())
            height = transform.transformBoundingBox(self.map.extent()).height()
            span = height * self.map.rect().width() / self.map.rect().height()
            steps = [each / 3600 for each in _GRID_SECONDS] if crs.isGeographic() else _ROUND_METRES
            step = next((each for each in steps if span / each <= _GRID_LINES), steps[-1])
            grid.setIntervalX(step)
            grid.setIntervalY(step)
        self.map.updateBoundingRect()

    def _show_close_ups(self, content: Content, page: Page, layers: PageLayers) -> None:
        for index, after in enumerate(self._after):
            for frame, shown in (
                (self._frame(f"before-{index + 1}"), content.pre or content.post),
                (after, [*layers.close_up, *content.post]),
            ):
                if frame:
                    frame.setVisibility(index < len(page.close_ups))
                    _aim(frame, content.crs, [*page.close_ups[index:], page.extent][0], shown)

    def _write(self, plain: Mapping[str, str], html: Mapping[str, str]) -> None:
        """Sets the variables. An HTML label gets its own, with the plain texts escaped."""
        for name, text in {**plain, **html}.items():
            QgsExpressionContextUtils.setLayoutVariable(self.layout, f"aftermath_{name}", text)
        for label, size in self._sizes.items():
            is_html = label.mode() == QgsLayoutItemLabel.Mode.ModeHtml
            for name, text in plain.items():
                if f"@aftermath_{name}" in label.text():
                    value = escape(text) if is_html else text
                    QgsExpressionContextUtils.setLayoutItemVariable(
                        label, f"aftermath_{name}", value
                    )
            if is_html and label.textFormat().sizeUnit() == Qgis.RenderUnit.Pixels:
                _fit(label, size)


@contextmanager
def private_sheet(template: Path) -> Iterator[Sheet]:
    """Gives a sheet in a project of its own, so that the user's project stays as it is."""
    project = QgsProject()
    try:
        sheet = Sheet(template, project)
        try:
            yield sheet
        finally:  # now, since Python might free it on another thread
            sip.delete(sheet.layout)
    finally:
        sip.delete(project)


def _aim(
    frame: QgsLayoutItemMap,
    crs: QgsCoordinateReferenceSystem,
    extent: QgsRectangle,
    layers: Sequence[QgsMapLayer],
) -> None:
    frame.setCrs(crs)
    frame.setFollowVisibilityPreset(False)
    frame.setKeepLayerStyles(False)
    frame.setLayers(layers)
    frame.setKeepLayerSet(True)
    frame.zoomToExtent(extent)


def _add_to_legend(legend: QgsLayoutItemLegend, layer: Any) -> None:
    """A dot of the map would be too small to show its colour here."""
    node = legend.model().rootGroup().addLayer(layer)
    if layer.geometryType() == Qgis.GeometryType.Point:
        for number, symbol in enumerate(layer.renderer().symbols(QgsRenderContext())):
            dot = symbol.clone()
            dot.setSize(_LEGEND_DOT_MM)
            QgsMapLayerLegendUtils.setLegendNodeCustomSymbol(node, number, dot)
        legend.model().refreshLayerLegend(node)


def _fit(label: QgsLayoutItemLabel, max_px: float) -> None:
    """Gives an HTML label the largest font, up to this size, with which its text fits."""
    text_format, document, box = label.textFormat(), QTextDocument(), label.rect()
    font = QFont(text_format.font())
    document.setDocumentMargin(0)
    document.setTextWidth((box.width() - 2 * label.marginX()) * _HTML_PX_PER_MM)
    document.setHtml(label.currentText())
    for size in range(max(round(max_px), _MIN_FONT_PX), _MIN_FONT_PX - 1, -1):
        font.setPixelSize(size)
        document.setDefaultFont(font)
        if document.size().height() <= (box.height() - label.marginY()) * _HTML_PX_PER_MM:
            break
    text_format.setSize(size)
    label.setTextFormat(text_format)


def _load(template: Path, project: QgsProject) -> QgsPrintLayout:
    document, context = QDomDocument(), QgsReadWriteContext()
    try:
        document.setContent(template.read_bytes())
    except OSError as error:
        raise UserError(
            f"The template '{template}' cannot be read: {error.strerror}. Choose another, or "
            "leave TEMPLATE empty."
        ) from error
    # In a project that was never saved, QGIS would take HTML labels for old ones, and convert them.
    items, html = document.elementsByTagName("LayoutItem"), set()
    for item in (items.at(number).toElement() for number in range(items.count())):
        if item.attribute("htmlState") == "1":
            item.setAttribute("htmlState", "0")
            html.add(item.attribute("labelText"))
    context.setPathResolver(QgsPathResolver(str(template)))
    layout = QgsPrintLayout(project)
    for item in layout.loadFromTemplate(document, context)[0]:
        if isinstance(item, QgsLayoutItemLabel) and item.text() in html:
            item.setMode(QgsLayoutItemLabel.Mode.ModeHtml)
    return layout
