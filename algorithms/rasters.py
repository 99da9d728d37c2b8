"""What the engine needs to know of a raster layer, beyond its file."""

from __future__ import annotations

from qgis.core import QgsMultiBandColorRenderer, QgsRasterLayer, QgsSingleBandGrayRenderer

from .features import crs_wkt

# Their drivers are not free, so QGIS may have them where the engine does not.
_LICENSED = (".ecw", ".sid")


def is_plain_raster(layer: QgsRasterLayer) -> bool:
    """Whether the engine can open it by name. Stored credentials are QGIS's alone."""
    source = layer.source().lower()
    return (
        layer.providerType() == "gdal"
        and not source.endswith(_LICENSED)
        and "authcfg=" not in source
    )


def overrides(name: str, layer: QgsRasterLayer) -> dict[str, str]:
    """Its CRS and bands, where they are the user's choice and not just QGIS's default."""
    found, renderer = {}, layer.renderer()
    if layer.crs().isValid() and layer.crs() != layer.dataProvider().crs():
        found[f"{name}_CRS"] = crs_wkt(layer.crs())
    bands: tuple[int, ...] = ()
    if isinstance(renderer, QgsMultiBandColorRenderer):
        bands = (renderer.redBand(), renderer.greenBand(), renderer.blueBand())
    elif isinstance(renderer, QgsSingleBandGrayRenderer) and layer.bandCount() > 1:
        bands = tuple(renderer.usesBands())
    if bands and bands != (1, 2, 3) and min(bands) > 0:
        found[f"{name}_BANDS"] = ",".join(map(str, bands))
    return found
