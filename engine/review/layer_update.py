"""Changes the grades of a damage layer where it lies, in one transaction."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...spec.errors import UserError
from ...spec.fields import DOUBT, IMAGE_ID, KNOWN_GRADE, described
from ...spec.geopackage import quoted, transaction
from ...spec.provenance import read_provenance
from ...spec.tally import TallyRow
from ..io.vectors.layers import Layer, read_layer
from ..types import Columns

Row = Mapping[str, Any]
_ROWS_PER_READ = 10_000


class StoredLayer:
    """A damage layer in a GeoPackage. `source` is "file|layername=layer"."""

    def __init__(self, source: str) -> None:
        path, _, self._name = source.partition("|layername=")
        self._source, self._path, self._table = source, Path(path), quoted(self._name)
        with self._opened("ro") as database:
            columns = database.execute(f"PRAGMA table_info({self._table})").fetchall()
        self._key = next((name for _, name, *_, is_key in columns if is_key), "")
        self._fields = {name for _, name, *_ in columns}
        if not self._key or "dmg_image" not in self._fields:
            raise UserError(f"'{self._name}' is no damage layer. Run Assess again.")

    def read(
        self, fields: Sequence[str] = (), optional: Sequence[str] = ()
    ) -> tuple[list[int], Layer]:
        """Returns the features' ids, and the layer."""
        layer = read_layer(self._source, [self._key, *fields], optional)
        return layer.columns[self._key], layer

    def values(self, field: str, ids: Sequence[int]) -> list[Any]:
        """Returns a field's values in these features. They are None if the field is missing."""
        if field not in self._fields:
            return [None] * len(ids)
        query = f"SELECT {quoted(field)} FROM {self._table} WHERE rowid = ?"  # nosec B608
        with self._opened("ro") as database:
            database.execute("BEGIN")  # one lock for all the queries
            return [(database.execute(query, [each]).fetchone() or [None])[0] for each in ids]

    def provenance(self) -> dict[str, str]:
        """Returns the entries of the layer's metadata, by their names."""
        with self._opened("ro") as database:
            query = "SELECT description FROM gpkg_contents WHERE table_name = ?"
            (text,) = database.execute(query, [self._name]).fetchone() or [None]
        return read_provenance(text or "")

    def identity(self) -> int:
        """Returns a hash of what regrading never changes. It holds only within this process."""
        with self._opened("ro") as database:
            shapes = database.execute(
                "SELECT column_name, srs_id FROM gpkg_geometry_columns WHERE table_name = ?",
                [self._name],
            ).fetchall()
            names = [*(name for name, _ in shapes), *sorted(self._fields & {IMAGE_ID, KNOWN_GRADE})]
            columns = ", ".join(["rowid", *map(quoted, names)])
            rows = database.execute(f"SELECT {columns} FROM {self._table}")  # nosec B608
            parts = iter(lambda: tuple(rows.fetchmany(_ROWS_PER_READ)), ())
            return hash((*shapes, *map(hash, parts)))

    @contextmanager
    def editing(self, provenance: Mapping[str, str]) -> Iterator[LayerEdit]:
        """Stores either all the changes that are made in this block, or none."""
        with self._opened("rw") as database:
            database.execute("BEGIN IMMEDIATE")
            if "dmg_base" not in self._fields:  # a layer of release 0.2.0
                database.execute(f"ALTER TABLE {self._table} ADD COLUMN dmg_base MEDIUMINT")
                database.execute(f"UPDATE {self._table} SET dmg_base = dmg_model")  # nosec B608
            database.execute(
                "UPDATE gpkg_contents SET description = ? WHERE table_name = ?",
                [described(provenance), self._name],
            )
            yield LayerEdit(database, self._table, frozenset({*self._fields, "dmg_base"}))

    @contextmanager
    def _opened(self, mode: str) -> Iterator[sqlite3.Connection]:
        try:
            with transaction(self._path, mode) as database:
                yield database
        except sqlite3.Error as error:
            raise UserError(
                f"Cannot update the layer '{self._name}' ({error}). Save or discard its edits, "
                "close it in other programs, and try again."
            ) from error


@dataclass(frozen=True)
class LayerEdit:
    """An open transaction on a damage layer. It skips the fields that the layer lacks."""

    database: sqlite3.Connection
    table: str
    fields: frozenset[str]

    def write(self, ids: Iterable[int], columns: Columns) -> None:
        """Sets these fields of the features with these ids."""
        if names := [each for each in columns if each in self.fields]:
            setting = ", ".join(f"{quoted(each)} = ?" for each in names)
            statement = f"UPDATE {self.table} SET {setting} WHERE rowid = ?"  # nosec B608
            self.database.executemany(statement, zip(*(columns[each] for each in names), ids))

    def change(self, feature_id: int, changes: Callable[[Row], Row]) -> None:
        """Sets the fields that `changes` returns for a feature's present values."""
        query = f"SELECT * FROM {self.table} WHERE rowid = ?"  # nosec B608
        found = self.database.execute(query, [feature_id])
        for values in found.fetchall():
            row = dict(zip((each[0] for each in found.description), values))
            self.write([feature_id], {name: [each] for name, each in changes(row).items()})

    def replace(self, field: str, values: Mapping[int, object]) -> None:
        """Gives a field these values, by feature id, and NULL in all other features."""
        if field in self.fields:
            name = quoted(field)
            self.database.execute(f"UPDATE {self.table} SET {name} = NULL WHERE {name} NOT NULL")  # nosec B608
            self.write(values, {field: list(values.values())})

    def overruled(self, statuses: Sequence[str]) -> list[int]:
        """Returns the ids of the features that have a person's grade, or one of these statuses."""
        condition = f"dmg_review NOT NULL OR dmg_status IN ({', '.join('?' * len(statuses))})"
        query = f"SELECT rowid FROM {self.table} WHERE {condition}"  # nosec B608
        return [each for (each,) in self.database.execute(query, statuses)]

    def counts(self) -> list[TallyRow]:
        """Returns the rows that `tally_of` takes."""
        names = f"damage, dmg_review, dmg_status, {DOUBT if DOUBT in self.fields else 'NULL'}"
        return self.database.execute(
            f"SELECT {names}, count(*) FROM {self.table} GROUP BY 1, 2, 3, 4"  # nosec B608
        ).fetchall()
