"""Writes a styled result layer: an input's features with added fields, or new features.

The command line, the toolbox and the panel all write their layers through this module.
"""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape  # nosec B406

import numpy as np
import shapely

from ....spec.fields import FIELD_TYPES, PICTURE_FIELD, described, kept_names, layer_name
from ....spec.formats import VECTOR_FORMATS, split_source
from ....spec.geopackage import table_names, transaction
from ....spec.staging import draft_folder, require_replaceable, unwritable
from ...runtime.outputs import publish_output, refuse_protected, require_writable
from ...types import Columns, Geometries
from .geopackage import put_layer, require_editable, store_style
from .layers import GEOMETRY, Layer

_ARROW_TYPES = {int: "int32", float: "float64", str: "string", date: "date32"}
_SQLITE_CATALOGS = ("geometry_columns", "spatial_ref_sys", "sqlite_sequence")
# A picture is too long a text for these.
_FORMATS_WITHOUT_PICTURES = (".shp", ".tab", ".csv", ".xlsx")


@dataclass(frozen=True)
class NewFeatures:
    """Features that a job made, with a list of values for each field."""

    shapes: Geometries
    geometry_type: str
    crs: str
    columns: Columns

    def sorted_by(self, field: str) -> NewFeatures:
        order = np.argsort(self.columns[field])
        columns = {name: [values[row] for row in order] for name, values in self.columns.items()}
        return replace(self, shapes=self.shapes[order], columns=columns)

    def with_rows(self, **given: list[Any]) -> NewFeatures:
        """Returns them with more rows, which have no geometry and only these values."""
        empty = [None] * len(next(iter(given.values())))
        columns = {name: own + given.get(name, empty) for name, own in self.columns.items()}
        return replace(self, shapes=np.array([*self.shapes, *empty]), columns=columns)


@contextmanager
def layer_output(destination: str | Path) -> Iterator[LayerOutput]:
    """Opens "file" or "file.gpkg|layername=layer" for a layer, which appears if all goes well.

    A destination that cannot be written is refused at once, before the work.
    """
    with ExitStack() as stack:
        yield LayerOutput(str(destination), stack)


class LayerOutput:
    """The place of one result layer. Get it from `layer_output`, and write to it once."""

    def __init__(self, destination: str, stack: ExitStack) -> None:
        self._path, self._named_layer = split_source(destination)
        self._name = self._named_layer or layer_name(self._path.stem)
        self._suffix, self._stack = self._path.suffix.lower(), stack
        self._format = VECTOR_FORMATS[self._suffix]
        self._companions = [self._path.with_suffix(each) for each in self._format.companions]
        with self._database_errors():
            self._check()

    def write(
        self,
        layer: Layer,
        added: Columns,
        style: str,
        metadata: Mapping[str, str],
        *,
        replacing: bool = False,
    ) -> None:
        """Writes a layer that was read, with more fields.

        Its own fields of the same names are renamed, or dropped when `replacing`.
        """
        table = layer.table
        if replacing:
            table = table.drop_columns([n for n in table.column_names if n.casefold() in added])
        table = table.rename_columns(kept_names(table.column_names, list(added)))
        if self._format.driver != "GPKG":  # the others have no curves
            table = table.set_column(
                table.column_names.index(GEOMETRY), GEOMETRY, _wkb_column(layer.wkb)
            )
        self._write(_appended(table, added), layer.crs, None, style, metadata)

    def create(self, features: NewFeatures, style: str, metadata: Mapping[str, str]) -> None:
        """Writes features that the job made."""
        import pyarrow as pa

        columns = dict(features.columns)
        if self._suffix in _FORMATS_WITHOUT_PICTURES:
            columns.pop(PICTURE_FIELD.name, None)
        table = pa.table({GEOMETRY: _wkb_column(shapely.to_wkb(features.shapes))})
        self._write(
            _appended(table, columns), features.crs, features.geometry_type, style, metadata
        )

    @property
    def _is_in_place(self) -> bool:
        return self._suffix == ".gpkg" and self._path.is_file() and self._path.stat().st_size > 0

    def _check(self) -> None:
        path = self._path
        if self._is_in_place:
            refuse_protected(path, self._named_layer)
            require_editable(path, self._name)
            with draft_folder(path):
                return
        require_writable(path)
        if table_names(path) - {self._name, *_SQLITE_CATALOGS}:
            raise unwritable(path, "it holds other layers, which only a GeoPackage can keep")
        for companion in filter(Path.exists, self._companions):
            refuse_protected(companion)
            require_replaceable(companion)
            if not path.exists() and (owner := self._namesake()):
                raise unwritable(path, f"it would replace {companion.name}, which is {owner}'s")

    def _namesake(self) -> str | None:
        """Another file of the same stem, such as an image that shares the name of a .prj."""
        own = ("", ".qml", ".qmd", ".html", ".gpkg", *self._format.companions)
        others = (each for each in self._path.parent.iterdir() if each.stem == self._path.stem)
        return next((each.name for each in others if each.suffix not in own), None)

    def _write(
        self,
        table: Any,
        crs: str,
        geometry_type: str | None,
        style: str,
        metadata: Mapping[str, str],
    ) -> None:
        from .drivers import WRITE_ERRORS, write_table

        draft = self._stack.enter_context(draft_folder(self._path)) / self._path.name
        description = described(metadata)
        try:
            write_table(table, draft, self._name, crs, geometry_type, description)
        except WRITE_ERRORS as error:
            raise unwritable(self._path, error) from error
        if self._suffix != ".gpkg" and not self._format.is_spreadsheet:
            draft.with_suffix(".qml").write_bytes(style.encode())
            about = f"<qgis><abstract>{escape(description)}</abstract></qgis>"
            draft.with_suffix(".qmd").write_bytes(about.encode())
        self._stack.enter_context(self._published_on_success(draft, style))

    @contextmanager
    def _published_on_success(self, draft: Path, style: str) -> Iterator[None]:
        yield
        with self._database_errors():
            if self._is_in_place:
                refuse_protected(self._path, self._named_layer)
                put_layer(self._path, draft, self._name, style)
                return
            if self._suffix == ".gpkg":
                with transaction(draft) as database:
                    store_style(database, self._name, style)
        publish_output(draft.parent, self._path, self._companions)

    @contextmanager
    def _database_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise unwritable(self._path, error) from error


def _wkb_column(wkb: Any) -> Any:
    import pyarrow as pa

    return pa.array(wkb, "binary")


def _appended(table: Any, added: Columns) -> Any:
    import pyarrow as pa

    for name, values in added.items():
        table = table.append_column(name, pa.array(values, _ARROW_TYPES[FIELD_TYPES[name]]))
    return table
