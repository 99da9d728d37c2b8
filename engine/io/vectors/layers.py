"""A layer's geometries and chosen fields."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pyproj import CRS
from pyproj.exceptions import ProjError

from ....spec.errors import UserError
from ....spec.urls import source_title
from ...geometry.footprints import Footprints
from ...geometry.projections import projection_of
from ...types import Columns, Indices

EVERY_FIELD = "*"
GEOMETRY = "<geometry>"  # the column of WKB in a layer's table
DEGREES = "EPSG:4326"
MAX_FEATURES = 5_000_000


class IncompleteFileError(Exception):
    """Some features of a file cannot be read. The text says which, as part of a sentence."""


@dataclass(frozen=True)
class VectorTable:
    """What the reader of any format returns."""

    table: Any  # Arrow's, with WKB in the column GEOMETRY unless it has no geometry
    crs: str
    description: str = ""
    title: str = ""  # where the file's name does not say which layer it is
    simple_wkb: NDArray[Any] | None = None  # without curves and measures, if the table has any


def require_size(features: int, title: str) -> None:
    """Refuses a layer with too many features."""
    if features > MAX_FEATURES:
        raise UserError(
            f"'{title}' has over {MAX_FEATURES:,} features. Clip it to the area of the disaster."
        )


@dataclass(frozen=True)
class Layer:
    """A layer's geometries as WKB, and the values of the fields that were asked for."""

    title: str
    crs: str
    wkb: NDArray[Any]
    columns: dict[str, list[Any]]
    description: str = ""
    table: Any = None  # Arrow's, with every field and the geometry as stored, for the writer

    @property
    def has_geometry(self) -> bool:
        return any(self.wkb)

    @property
    def field_names(self) -> list[str]:
        """The names of all its fields, also of those that are not in `columns`."""
        return [each for each in self.table.column_names if each != GEOMETRY]

    def take(self, rows: Indices) -> Layer:
        """Returns a layer of only these rows."""
        columns = {name: [values[row] for row in rows] for name, values in self.columns.items()}
        return replace(self, wkb=self.wkb[rows], columns=columns, table=self.table.take(rows))

    def extended(self, wkb: NDArray[Any], added: Columns) -> Layer:
        """Returns the layer with more rows. They have only a key, these shapes and values."""
        import pyarrow as pa

        rows = pa.table({GEOMETRY: pa.array(wkb, self.table[GEOMETRY].type), **added})
        table = self.table.cast(pa.schema(each.with_nullable(True) for each in self.table.schema))
        for key in (n for n in table.schema if n.name == "fid" and pa.types.is_integer(n.type)):
            first = int(np.nanmax(np.asarray(table["fid"], float), initial=0)) + 1
            rows = rows.append_column(key, pa.array(range(first, first + len(wkb)), key.type))
        return replace(
            self,
            wkb=np.concatenate([self.wkb, wkb]),
            columns={name: each + [None] * len(wkb) for name, each in self.columns.items()},
            table=pa.concat_tables([table, rows], promote_options="permissive"),
        )

    def footprints(self) -> Footprints:
        """Returns its geometries as buildings, and refuses a layer that cannot be placed."""
        return self._footprints

    @cached_property
    def _footprints(self) -> Footprints:
        if not len(self.wkb):
            raise UserError(
                f"The layer '{self.title}' has no features. Choose another, or clear its filter "
                "or selection."
            )
        if not self.has_geometry:
            raise UserError(f"The layer '{self.title}' has no geometry. Choose one with shapes.")
        try:
            projection_of(self.crs)
        except ProjError as error:
            raise UserError(
                f"The layer '{self.title}' has no usable CRS, so it cannot be placed on the "
                "imagery. Assign its CRS, and try again."
            ) from error
        return Footprints(self.wkb, CRS(self.crs), self.title)


def read_layer(source: str, fields: Sequence[str] = (), optional: Sequence[str] = ()) -> Layer:
    """Reads the geometries and these fields, which are found in any letter case."""
    from .files import read_vectors

    found = read_vectors(source, fields)
    table, title = found.table, found.title or source_title(source)
    names = _match_fields(table.column_names, fields, optional, title)
    wkb = np.full(len(table), None)
    if found.simple_wkb is not None:
        wkb = found.simple_wkb
    elif GEOMETRY in table.column_names:
        wkb[:] = table[GEOMETRY].to_pylist()
    columns = {name: _values(table[own]) for name, own in names.items()}
    return Layer(title, found.crs, wkb, columns, found.description, table)


def _values(column: Any) -> list[Any]:
    """Returns a column as a list. Equal texts or numbers share one object, to save memory."""
    if str(column.type) not in ("string", "double"):
        return list(column.to_pylist())
    values: list[Any] = []
    for chunk in column.chunks:
        encoded = chunk.dictionary_encode()
        distinct = np.array([*encoded.dictionary.to_pylist(), None], object)
        values += distinct[encoded.indices.fill_null(-1).to_numpy()].tolist()
    return values


def _match_fields(
    present: Sequence[str], fields: Sequence[str], optional: Sequence[str], title: str
) -> dict[str, str]:
    """Returns the layer's own spelling of each field."""
    present = [each for each in present if each != GEOMETRY]
    own = {name.casefold(): name for name in present} | {name: name for name in present}
    wanted = (*fields, *(present if EVERY_FIELD in optional else optional))
    found = {name: own.get(name) or own.get(name.casefold()) for name in wanted}
    for name in fields:
        if not found[name]:
            others = ", ".join(present) or "none"
            raise UserError(f"The layer '{title}' has no field '{name}'. Its fields are: {others}.")
    return {name: spelling for name, spelling in found.items() if spelling}
