"""Exports the pages of a map as one georeferenced PDF. Use it on the main thread."""

from __future__ import annotations

import math
from pathlib import Path

from osgeo import gdal
from qgis.core import (
    Qgis,
    QgsAbstractLayoutIterator,
    QgsContrastEnhancement,
    QgsCoordinateTransformContext,
    QgsGeometry,
    QgsLayout,
    QgsLayoutExporter,
    QgsLayoutItemMap,
    QgsMapLayer,
    QgsProcessingFeedback,
    QgsRasterLayer,
)
from qgis.PyQt.QtCore import QCoreApplication
from qgis.PyQt.QtGui import QTransform

from ...spec.errors import Cancelled, UserError
from ...spec.staging import unwritable
from ..features import crs_wkt
from .sheet import Content, Sheet, private_sheet

MAX_BYTES = 19_000_000
_MAX_VECTOR_BUILDINGS = 12_000  # on a page; more are drawn as pixels
_MIN_DPI = 70


def export_pdf(
    content: Content,
    template: Path,
    path: Path,
    dpi: int,
    context: QgsCoordinateTransformContext,
    feedback: QgsProcessingFeedback,
) -> None:
    """Writes the PDF. If it is too large, it gets coarser pixels, and then fewer pages."""
    with private_sheet(template) as sheet:
        project, pages = sheet.layout.project(), _Pages(sheet, content, feedback)
        project.setTransformContext(context)
        metadata = project.metadata()
        metadata.setTitle(content.totals["situation"]["title"])
        metadata.setAuthor("")  # QGIS would give the login name
        project.setMetadata(metadata)
        while (size := pages.export(path, dpi)) > MAX_BYTES:
            share = 0.93 * MAX_BYTES / size
            if dpi > _MIN_DPI:
                dpi = max(_MIN_DPI, int(dpi * math.sqrt(share)))
            elif pages.wanted > 1:
                pages.wanted = max(1, int(pages.wanted * share))
            else:  # the template holds large pictures of its own
                break
        if pages.wanted < len(content.pages):
            feedback.pushWarning(
                f"The PDF had room for only the worst {pages.wanted - 1} zones. To map others, "
                "filter your layer of zones."
            )
        for number, page in enumerate(content.pages[: pages.wanted]):
            sheet.map.zoomToExtent(page.extent)
            _georeference(path, number * sheet.layout.pageCollection().pageCount() + 1, sheet.map)


def _georeference(path: Path, number: int, frame: QgsLayoutItemMap) -> None:
    """QGIS does this by itself only for a PDF of one page."""
    dataset = gdal.OpenEx(f"PDF:{number}:{path}", gdal.OF_RASTER | gdal.OF_UPDATE)
    if dataset is None:
        raise UserError(
            "This QGIS cannot georeference a PDF, since its GDAL does not read PDF. Install QGIS "
            "from qgis.org."
        )
    paper = frame.layout().pageCollection().page(0).rect()
    scale = paper.width() / dataset.RasterXSize, paper.height() / dataset.RasterYSize
    to_map = QTransform.fromScale(*scale) * frame.layoutToMapCoordsTransform()
    dataset.SetProjection(crs_wkt(frame.crs()))
    dataset.SetGeoTransform(
        (to_map.dx(), to_map.m11(), to_map.m21(), to_map.dy(), to_map.m12(), to_map.m22())
    )
    neatline = QgsGeometry.fromQPolygonF(frame.visibleExtentPolygon())
    dataset.SetMetadataItem("NEATLINE", neatline.asWkt().upper())


class _Pages(QgsAbstractLayoutIterator):
    """Shows QGIS's exporter one page after another in the same layout."""

    def __init__(self, sheet: Sheet, content: Content, feedback: QgsProcessingFeedback) -> None:
        super().__init__()
        self._sheet, self._content, self._feedback, self._shown = sheet, content, feedback, 0
        self._layers: list[QgsMapLayer] = []  # the layout does not own them
        self.wanted = len(content.pages)  # how many, from the first

    def export(self, path: Path, dpi: int) -> int:
        """Writes all the pages, and returns the file's size."""
        settings = QgsLayoutExporter.PdfExportSettings()
        settings.dpi, settings.textRenderFormat = dpi, Qgis.TextRenderFormat.AlwaysText
        settings.forceVectorOutput, self._shown = True, 0
        result, error = QgsLayoutExporter.exportToPdf(self, str(path), settings)
        if self._feedback.isCanceled():
            raise Cancelled
        if result != QgsLayoutExporter.ExportResult.Success or self._shown < self.count():
            raise unwritable(path, error or "QGIS could not export the layout")
        return path.stat().st_size

    def next(self) -> bool:
        if self._shown == self.count():
            return False
        self._feedback.setProgressText(f"Drawing page {self._shown + 1} of {self.count()}")
        self._feedback.setProgress(100 * self._shown / self.count())
        QCoreApplication.processEvents()  # so that the progress shows, and Cancel works
        if self._feedback.isCanceled():
            return False
        page, options = self._content.pages[self._shown], QgsRasterLayer.LayerOptions(False)
        options.skipCrsValidation = True
        backdrop = QgsRasterLayer(str(page.backdrop), "Image", "gdal", options)
        backdrop.setCrs(self._content.crs)
        backdrop.setContrastEnhancement(
            QgsContrastEnhancement.ContrastEnhancementAlgorithm.NoEnhancement
        )
        layers = self._sheet.show(self._content, page, [backdrop])
        layers.buildings.renderer().setForceRasterRender(page.drawn > _MAX_VECTOR_BUILDINGS)
        self._layers = [backdrop, *layers.all]
        self._shown += 1
        return True

    def layout(self) -> QgsLayout:
        return self._sheet.layout

    def count(self) -> int:
        return self.wanted

    def beginRender(self) -> bool:
        return True

    def endRender(self) -> bool:
        return True

    def filePath(self, baseFilePath: str | None, extension: str | None) -> str:
        return f"{baseFilePath}.{extension}"
