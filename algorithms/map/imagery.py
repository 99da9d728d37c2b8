"""The images under a map."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from osgeo import gdal
from qgis.core import (
    Qgis,
    QgsBilinearRasterResampler,
    QgsCubicRasterResampler,
    QgsFeedback,
    QgsGeometry,
    QgsMapRendererCustomPainterJob,
    QgsMapSettings,
    QgsMapSettingsUtils,
    QgsRasterLayer,
    QgsRasterRange,
    QgsRasterTransparency,
    QgsRectangle,
)
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QImage, QPainter, QTransform

from ...spec.errors import Cancelled, UserError
from ...spec.staging import unwritable
from ...spec.urls import without_secrets
from ..sources import is_local

_TILE_SUFFIXES = (".tif", ".tiff", ".jp2")
_MASK_PX, _OPAQUE = 900, re.compile(b"[^\0-\x20]+")
_MIN_GAP_PX = 12  # of the mask: about 4 mm on the paper
_EDGE_PX = 6
_QUICK_PNG = 90  # Qt's quality: the higher, the less time goes into compression


def open_images(name: str, given: Sequence[QgsRasterLayer | str]) -> list[QgsRasterLayer]:
    """Returns layers of the map's own for the layers, files or folders of the parameter `name`."""
    layers = []
    for each in given:
        if isinstance(each, str) and Path(each).is_dir():
            tiles = (n for n in Path(each).rglob("*") if n.suffix.lower() in _TILE_SUFFIXES)
            layers += open_images(name, sorted(map(str, tiles)))
            continue
        source = each if isinstance(each, str) else each.source()
        with _without_statistics_file(source):
            layer: Any = (
                QgsRasterLayer(each, Path(each).stem) if isinstance(each, str) else each.clone()
            )
        if not (layer.isValid() and layer.crs().isValid()):
            raise UserError(
                f"{name}: '{without_secrets(source)}' cannot be drawn. Check that it exists, and "
                "that it is a raster with a CRS."
            )
        layers.append(_for_print(layer))
    return layers


def render_backdrop(settings: QgsMapSettings, path: Path, feedback: QgsFeedback) -> QgsGeometry:
    """Draws images into a PNG with a world file, on any thread. Returns the ground that they show.

    A large image without overviews takes minutes, which QGIS's main thread must not spend.
    """
    picture = QImage(settings.outputSize(), QImage.Format.Format_ARGB32_Premultiplied)
    picture.fill(Qt.GlobalColor.transparent)
    painter = QPainter(picture)
    settings.setBackgroundColor(Qt.GlobalColor.transparent)
    job = QgsMapRendererCustomPainterJob(settings, painter)
    cancelled: Any = feedback.canceled
    cancelled.connect(job.cancelWithoutBlocking, Qt.ConnectionType.DirectConnection)
    job.renderSynchronously()
    seen = _opaque_part(picture)
    if inner := seen.buffer(-_EDGE_PX, 1):  # black specks in there are shadows, and no gaps
        painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_DestinationOver)
        painter.fillPath(inner.constGet().asQPainterPath(), Qt.GlobalColor.black)
    painter.end()
    if feedback.isCanceled():
        raise Cancelled
    if not picture.save(str(path), quality=_QUICK_PNG):
        raise unwritable(path, "the picture was not saved")
    path.with_suffix(".pgw").write_text(QgsMapSettingsUtils.worldFileContent(settings))
    seen.transform(settings.mapToPixel().transform().inverted()[0])
    return seen


def _opaque_part(picture: QImage) -> QgsGeometry:
    """Returns its outline in pixels, without the smallest holes."""
    small = picture.scaledToWidth(_MASK_PX, Qt.TransformationMode.SmoothTransformation)
    alpha, runs = small.convertToFormat(QImage.Format.Format_Alpha8), []
    for y in range(alpha.height()):
        found = _OPAQUE.finditer(alpha.constScanLine(y).asstring(alpha.width()))
        runs += [QgsGeometry.fromRect(QgsRectangle(n.start(), y, n.end(), y + 1)) for n in found]
    part = QgsGeometry.unaryUnion(runs).removeInteriorRings(_MIN_GAP_PX**2).simplify(1).makeValid()
    scale = picture.width() / small.width(), picture.height() / small.height()
    part.transform(QTransform.fromScale(*scale))
    return part


def _for_print(layer: QgsRasterLayer) -> QgsRasterLayer:
    """Smooths the pixels, and leaves out pure black, with which mosaics fill their gaps."""
    layer.setScaleBasedVisibility(False)
    layer.resampleFilter().setZoomedInResampler(QgsCubicRasterResampler())
    layer.resampleFilter().setZoomedOutResampler(QgsBilinearRasterResampler())
    provider = layer.dataProvider()
    if provider.dataType(1) in (Qgis.DataType.UInt16, Qgis.DataType.Int16, Qgis.DataType.Float32):
        # QGIS stretches these before it compares colours, and that turns shadows black too.
        for band in range(1, layer.bandCount() + 1):
            ranges = [*provider.userNoDataValues(band), QgsRasterRange(0, 0)]
            provider.setUserNoDataValue(band, ranges)
    elif not (own := layer.renderer().rasterTransparency()) or own.isEmpty():
        black: Any = QgsRasterTransparency.TransparentThreeValuePixel()
        black.red = black.green = black.blue = 0
        black.percentTransparent = 100
        transparency = QgsRasterTransparency()
        transparency.setTransparentThreeValuePixelList([black])
        layer.renderer().setRasterTransparency(transparency)
    return layer


@contextmanager
def _without_statistics_file(source: str) -> Iterator[None]:
    """Keeps GDAL from storing QGIS's statistics in a new file beside an input."""
    # An existing file may hold the CRS.
    has_file = is_local(f"{source}.aux.xml")
    gdal.SetThreadLocalConfigOption("GDAL_PAM_ENABLED", None if has_file else "NO")
    try:
        yield
    finally:
        gdal.SetThreadLocalConfigOption("GDAL_PAM_ENABLED", None)
