"""Writes a result layer: the input's features with added fields, styled."""

from __future__ import annotations

import shutil
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..spec import wire
from ..spec.errors import UserError
from ..spec.fields import FIELD_TYPES, kept_names
from .outputs import staged, unwritable
from .vectors import locate_layer

_DRIVERS = {".gpkg": "GPKG", ".shp": "ESRI Shapefile", ".geojson": "GeoJSON", ".fgb": "FlatGeobuf"}
_SHAPEFILE_INDEXES = (".qix", ".sbn", ".sbx")
_ARROW_TYPES = {int: "int32", float: "float64", str: "string"}

Columns = Mapping[str, list[Any]]


@contextmanager
def layer_output(destination: Path) -> Iterator[LayerOutput]:
    """Refuses a destination that cannot be written, before the work is done."""
    suffix = destination.suffix.lower()
    if suffix not in (*_DRIVERS, wire.TABLE_SUFFIX):
        raise UserError(
            f"Cannot write '{destination}' in that format. End its name in one of: "
            f"{', '.join(_DRIVERS)}."
        )
    if destination.is_dir():
        raise unwritable(destination, "it is a folder")
    with staged(destination) as path:
        if suffix == ".gpkg":
            _require_closed_geopackage(destination)
        yield LayerOutput(destination, path)
    if suffix == ".shp":
        for index in _SHAPEFILE_INDEXES:
            destination.with_suffix(index).unlink(missing_ok=True)


def _require_closed_geopackage(path: Path) -> None:
    log = path.with_name(f"{path.name}-wal")
    if log.exists() and log.stat().st_size:
        raise unwritable(path, "another program is editing it")


@dataclass(frozen=True)
class LayerOutput:
    destination: Path
    path: Path

    def write(self, source: str, added: Columns, style: str, metadata: Mapping[str, str]) -> None:
        if self.path.suffix == wire.TABLE_SUFFIX:
            wire.write_table(self.path, wire.TableHeader(list(added)), zip(*added.values()))
            return
        import pyogrio

        try:
            self._write_file(source, added, style, metadata)
        except (
            pyogrio.errors.DataSourceError,
            pyogrio.errors.DataLayerError,
            sqlite3.Error,
        ) as error:
            raise unwritable(self.destination, error) from error

    def _write_file(
        self, source: str, added: Columns, style: str, metadata: Mapping[str, str]
    ) -> None:
        import pyogrio

        driver = _DRIVERS[self.path.suffix.lower()]
        table, geometry, crs, geometry_type = _joined(source, added)
        options = {"FlatGeobuf": {"SPATIAL_INDEX": "NO"}}.get(driver, {})  # an index reorders
        if driver == "GPKG":
            options = _geopackage_options(table, geometry)
            options["DESCRIPTION"] = "\n".join(f"{key}: {text}" for key, text in metadata.items())
            self._keep_other_layers()
        pyogrio.write_arrow(
            table,
            self.path,
            layer=self.path.stem,
            driver=driver,
            geometry_name=geometry,
            geometry_type=geometry_type,
            crs=crs,
            layer_options=options,
        )
        if driver == "GPKG":
            _store_style(self.path, options["GEOMETRY_NAME"], style)
        else:
            self.path.with_suffix(".qml").write_text(style, encoding="utf-8")

    def _keep_other_layers(self) -> None:
        if self.destination.exists():
            _require_closed_geopackage(self.destination)
            shutil.copy(self.destination, self.path)


def _joined(source: str, added: Columns) -> tuple[Any, str, str, str]:
    """The source with the added columns; the name of its geometry column, its CRS and its type."""
    import pyarrow as pa
    import pyogrio

    path, layer = locate_layer(source)
    info = pyogrio.read_info(path, layer)
    has_own_ids = bool(info["fid_column"]) and info["fid_column"] not in info["fields"]
    meta, table = pyogrio.read_arrow(path, layer, return_fids=has_own_ids)
    geometry = meta["geometry_name"] or "wkb_geometry"
    table = table.rename_columns(kept_names(table.column_names, list(added)))
    for name, values in added.items():
        table = table.append_column(name, pa.array(values, _ARROW_TYPES[FIELD_TYPES[name]]))
    # A shapefile calls itself a polygon layer though it holds multipolygons too.
    kinds = {wkb[:5] for wkb in table[geometry].to_pylist() if wkb}
    is_uniform = len(kinds) == 1 and info["driver"] != "ESRI Shapefile"
    return table, geometry, meta["crs"], meta["geometry_type"] if is_uniform else _type_of(kinds)


def _type_of(wkb_headers: set[bytes]) -> str:
    names = {b"\x01\x03\0\0\0": "Polygon", b"\x01\x06\0\0\0": "MultiPolygon"}
    return names.get(wkb_headers.pop(), "Unknown") if len(wkb_headers) == 1 else "Unknown"


def _geopackage_options(table: Any, geometry: str) -> dict[str, str]:
    fields = [name for name in table.column_names if name != geometry]
    own_id = next((name for name in fields if name.casefold() == "fid"), None)
    ids = table[own_id].to_numpy() if own_id else None
    # A GeoPackage sorts by its key, so a fid that repeats or is out of order can't be that.
    if ids is not None and ids.dtype.kind == "i" and (np.diff(ids, prepend=-1) > 0).all():
        fields.remove(own_id)
    key, geometry_name = kept_names(["fid", "geom"], fields)
    return {"FID": key, "GEOMETRY_NAME": geometry_name}


def _store_style(path: Path, geometry_name: str, style: str) -> None:
    """Makes it the layer's default, in the table where QGIS looks for one."""
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(
            "CREATE TABLE IF NOT EXISTS layer_styles (id INTEGER PRIMARY KEY AUTOINCREMENT, "
            "f_table_catalog TEXT, f_table_schema TEXT, f_table_name TEXT, f_geometry_column TEXT, "
            "styleName TEXT, styleQML TEXT, styleSLD TEXT, useAsDefault BOOLEAN, description TEXT, "
            "owner TEXT, ui TEXT, update_time DATETIME)"
        )
        database.execute(
            "INSERT OR IGNORE INTO gpkg_contents (table_name, data_type, identifier) "
            "VALUES ('layer_styles', 'attributes', 'layer_styles')"
        )
        database.execute(
            "DELETE FROM layer_styles WHERE f_table_name = ? AND styleName = ?", [path.stem] * 2
        )
        database.execute(
            "UPDATE layer_styles SET useAsDefault = 0 WHERE f_table_name = ?", [path.stem]
        )
        database.execute(
            "INSERT INTO layer_styles (f_table_catalog, f_table_schema, f_table_name, "
            "f_geometry_column, styleName, styleQML, useAsDefault) VALUES ('', '', ?, ?, ?, ?, 1)",
            [path.stem, geometry_name, path.stem, style],
        )
