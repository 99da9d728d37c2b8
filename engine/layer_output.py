"""Writes a styled result layer: an input's features with added fields, or new features."""

from __future__ import annotations

import csv
import shutil
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from ..spec import wire
from ..spec.errors import UserError
from ..spec.fields import (
    FIELD_TYPES,
    FORMATS_WITHOUT_PICTURES,
    PICTURE_FIELD,
    kept_names,
    layer_name,
    spreadsheet_text,
)
from .outputs import staged, unwritable
from .vectors import locate_layer
from .windows import Geometries

_DRIVERS = {
    ".gpkg": "GPKG",
    ".shp": "ESRI Shapefile",
    ".geojson": "GeoJSON",
    ".fgb": "FlatGeobuf",
    ".csv": "CSV",
}
_SHAPEFILE_INDEXES = (".qix", ".sbn", ".sbx")
_ARROW_TYPES = {int: "int32", float: "float64", str: "string"}

Columns = Mapping[str, list[Any]]


@dataclass(frozen=True)
class NewFeatures:
    shapes: Geometries
    geometry_type: str
    crs: str
    columns: Columns

    def sorted_by(self, field: str) -> NewFeatures:
        order = np.argsort(self.columns[field])
        columns = {name: [values[row] for row in order] for name, values in self.columns.items()}
        return replace(self, shapes=self.shapes[order], columns=columns)

    def with_rows(self, **given: list[Any]) -> NewFeatures:
        """With more rows, which have no geometry and only these values."""
        empty = [None] * len(next(iter(given.values())))
        columns = {name: own + given.get(name, empty) for name, own in self.columns.items()}
        return replace(self, shapes=np.array([*self.shapes, *empty]), columns=columns)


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
        """The features of `source`, with more fields."""
        if self.path.suffix == wire.TABLE_SUFFIX:
            wire.write_table(self.path, wire.TableHeader(list(added)), zip(*added.values()))
        else:
            self._write_file(*_joined(source, added), style, metadata)

    def create(self, features: NewFeatures, style: str, metadata: Mapping[str, str]) -> None:
        columns, crs, kind = features.columns, features.crs, features.geometry_type
        if self.path.suffix == wire.TABLE_SUFFIX:
            rows = zip(shapely.to_wkb(features.shapes, hex=True), *columns.values())
            wire.write_table(
                self.path, wire.TableHeader([wire.GEOMETRY, *columns], crs, kind), rows
            )
            return
        import pyarrow as pa

        table = _appended(
            pa.table({"wkb": pa.array(shapely.to_wkb(features.shapes), "binary")}), columns
        )
        if self.path.suffix.lower() in FORMATS_WITHOUT_PICTURES:
            table = table.select(
                [name for name in table.column_names if name != PICTURE_FIELD.name]
            )
        self._write_file(table, "wkb", crs, kind, style, metadata)

    def _write_file(
        self,
        table: Any,
        geometry: str,
        crs: str,
        geometry_type: str,
        style: str,
        metadata: Mapping[str, str],
    ) -> None:
        import pyogrio

        driver = _DRIVERS[self.path.suffix.lower()]
        if driver == "CSV":
            _write_csv(self.path, table.drop_columns(geometry))
            return
        options = {"FlatGeobuf": {"SPATIAL_INDEX": "NO"}}.get(driver, {})  # an index reorders
        if driver == "GPKG":
            options = _geopackage_options(table, geometry)
            options["DESCRIPTION"] = "\n".join(f"{key}: {text}" for key, text in metadata.items())
            self._keep_other_layers()
        errors, name = pyogrio.errors, layer_name(self.path.stem)
        try:
            pyogrio.write_arrow(
                table,
                self.path,
                layer=name if driver == "GPKG" else None,
                driver=driver,
                geometry_name=geometry,
                geometry_type=geometry_type,
                crs=crs,
                layer_options=options,
            )
            if driver == "GPKG":
                _store_style(self.path, name, options["GEOMETRY_NAME"], style)
            else:
                self.path.with_suffix(".qml").write_text(style, encoding="utf-8")
        except (errors.DataSourceError, errors.DataLayerError, sqlite3.Error) as error:
            raise unwritable(self.destination, error) from error

    def _keep_other_layers(self) -> None:
        if self.destination.exists():
            _require_closed_geopackage(self.destination)
            shutil.copy(self.destination, self.path)


def _joined(source: str, added: Columns) -> tuple[Any, str, str, str]:
    """The source with the added columns; the name of its geometry column, its CRS and its type."""
    import pyogrio

    path, layer = locate_layer(source)
    info = pyogrio.read_info(path, layer)
    has_own_ids = bool(info["fid_column"]) and info["fid_column"] not in info["fields"]
    meta, table = pyogrio.read_arrow(path, layer, return_fids=has_own_ids)
    geometry = meta["geometry_name"] or "wkb_geometry"
    table = _appended(table.rename_columns(kept_names(table.column_names, list(added))), added)
    # A shapefile calls itself a polygon layer though it holds multipolygons too.
    kinds = {wkb[:5] for wkb in table[geometry].to_pylist() if wkb}
    is_uniform = len(kinds) == 1 and info["driver"] != "ESRI Shapefile"
    return table, geometry, meta["crs"], meta["geometry_type"] if is_uniform else _type_of(kinds)


def _appended(table: Any, added: Columns) -> Any:
    import pyarrow as pa

    for name, values in added.items():
        table = table.append_column(name, pa.array(values, _ARROW_TYPES[FIELD_TYPES[name]]))
    return table


def _write_csv(path: Path, table: Any) -> None:
    # Excel needs the byte order mark to read accents.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows(
            [spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in row]
            for row in chain([table.column_names], zip(*table.to_pydict().values()))
        )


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


def _store_style(path: Path, layer: str, geometry_name: str, style: str) -> None:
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
            "DELETE FROM layer_styles WHERE f_table_name = ? AND styleName = ?", [layer] * 2
        )
        database.execute("UPDATE layer_styles SET useAsDefault = 0 WHERE f_table_name = ?", [layer])
        database.execute(
            "INSERT INTO layer_styles (f_table_catalog, f_table_schema, f_table_name, "
            "f_geometry_column, styleName, styleQML, useAsDefault) VALUES ('', '', ?, ?, ?, ?, 1)",
            [layer, geometry_name, layer, style],
        )
