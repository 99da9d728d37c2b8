"""Changes to a GeoPackage through SQLite alone, which is quick and is there on both sides."""

from __future__ import annotations

import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

_WAIT_SECONDS = 10
_ENVELOPE_BYTES = (0, 32, 48, 48, 64)
_WGS84 = (
    'GEOGCS["WGS 84",DATUM["WGS_1984",SPHEROID["WGS 84",6378137,298.257223563]],'
    'PRIMEM["Greenwich",0],UNIT["degree",0.0174532925199433],AUTHORITY["EPSG","4326"]]'
)
SKELETON = f"""
PRAGMA application_id = 1196444487;
PRAGMA user_version = 10200;
CREATE TABLE gpkg_spatial_ref_sys (
    srs_name TEXT NOT NULL, srs_id INTEGER PRIMARY KEY NOT NULL, organization TEXT NOT NULL,
    organization_coordsys_id INTEGER NOT NULL, definition TEXT NOT NULL, description TEXT);
INSERT INTO gpkg_spatial_ref_sys VALUES
    ('Undefined Cartesian', -1, 'NONE', -1, 'undefined', NULL),
    ('Undefined geographic', 0, 'NONE', 0, 'undefined', NULL),
    ('WGS 84', 4326, 'EPSG', 4326, '{_WGS84}', NULL);
CREATE TABLE gpkg_contents (
    table_name TEXT NOT NULL PRIMARY KEY, data_type TEXT NOT NULL, identifier TEXT UNIQUE,
    description TEXT DEFAULT '',
    last_change DATETIME NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ','now')),
    min_x DOUBLE, min_y DOUBLE, max_x DOUBLE, max_y DOUBLE,
    srs_id INTEGER REFERENCES gpkg_spatial_ref_sys (srs_id));
CREATE TABLE gpkg_geometry_columns (
    table_name TEXT NOT NULL UNIQUE REFERENCES gpkg_contents (table_name),
    column_name TEXT NOT NULL, geometry_type_name TEXT NOT NULL,
    srs_id INTEGER NOT NULL REFERENCES gpkg_spatial_ref_sys (srs_id),
    z TINYINT NOT NULL, m TINYINT NOT NULL, PRIMARY KEY (table_name, column_name));
"""  # nosec B608


@contextmanager
def transaction(path: Path, mode: str = "rw") -> Iterator[sqlite3.Connection]:
    """All of it is stored, or none."""
    uri = f"{path.absolute().as_uri()}?mode={mode}"
    with closing(sqlite3.connect(uri, _WAIT_SECONDS, uri=True)) as database, database:
        # A spatial index's triggers call these. Only points are ever added or moved here.
        database.create_function("ST_IsEmpty", 1, lambda _: False)
        for name in ("ST_MinX", "ST_MaxX"):
            database.create_function(name, 1, lambda blob: point_of(blob)[0])
        for name in ("ST_MinY", "ST_MaxY"):
            database.create_function(name, 1, lambda blob: point_of(blob)[1])
        yield database


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def point_blob(lon: float, lat: float) -> bytes:
    return struct.pack("<2sBBiBIdd", b"GP", 0, 1, 4326, 1, 1, lon, lat)


def point_of(blob: bytes) -> tuple[float, float]:
    start = 8 + _ENVELOPE_BYTES[blob[3] >> 1 & 7]
    x, y = struct.unpack_from("<dd" if blob[start] else ">dd", blob, start + 5)
    return x, y
