"""The formats in which results are written, and how a layer in a file is named."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from .errors import UserError
from .parameters import Kind, Parameter


@dataclass(frozen=True)
class VectorFormat:
    """A format for result layers."""

    driver: str  # GDAL's name for it
    companions: tuple[str, ...] = ()  # the suffixes of the other files that belong to it
    is_spreadsheet: bool = False


# By suffix. The toolbox offers them in this order.
VECTOR_FORMATS = {
    ".gpkg": VectorFormat("GPKG"),
    ".shp": VectorFormat(
        "ESRI Shapefile", (".shx", ".dbf", ".prj", ".cpg", ".qix", ".sbn", ".sbx")
    ),
    ".geojson": VectorFormat("GeoJSON"),
    ".geojsonl": VectorFormat("GeoJSONSeq"),
    ".fgb": VectorFormat("FlatGeobuf"),
    ".csv": VectorFormat("CSV", is_spreadsheet=True),
    ".xlsx": VectorFormat("XLSX", is_spreadsheet=True),
    ".kml": VectorFormat("KML"),
    ".gml": VectorFormat("GML", (".xsd", ".gfs")),
    ".parquet": VectorFormat("Parquet"),
    ".sqlite": VectorFormat("SQLite"),
    ".tab": VectorFormat("MapInfo File", (".dat", ".map", ".id", ".ind")),
    ".gdb": VectorFormat("OpenFileGDB"),
}
OUTPUT_KINDS = (Kind.OUTPUT_LAYER, Kind.OUTPUT_RASTER, Kind.OUTPUT_FILE, Kind.OUTPUT_FOLDER)
RASTER_SUFFIXES = (".tif", ".tiff")
LAYER_SEPARATOR = "|layername="


def split_source(source: str) -> tuple[Path, str]:
    """The file and the layer of "file|layername=layer". The layer is empty if none is named."""
    name, _, layer = source.partition(LAYER_SEPARATOR)
    return Path(name), layer


def require_format(output: Parameter, destination: str) -> None:
    """Raise UserError if the destination's name promises a format that the output is not in."""
    if output.kind is Kind.OUTPUT_LAYER:
        allowed = (*VECTOR_FORMATS, *[f".{output.extension}"] * bool(output.extension))
    elif output.kind is Kind.OUTPUT_RASTER:
        allowed = RASTER_SUFFIXES
    elif output.kind is Kind.OUTPUT_FILE and output.extension:
        allowed = (f".{output.extension}",)
    else:
        return
    suffix = split_source(destination)[0].suffix.lower()
    if {".htm": ".html"}.get(suffix, suffix) not in allowed:
        raise UserError(
            f"Cannot write '{destination}' in that format. End the name of {output.name} in "
            f"{'one of: ' * (len(allowed) > 1)}{', '.join(allowed)}."
        )
