"""The one place where vector layers are read: files, and the tables that QGIS sends."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pyproj import CRS
from pyproj.exceptions import ProjError

from ..spec import wire
from ..spec.errors import UserError
from .footprints import Footprints
from .windows import projection_of


@dataclass(frozen=True)
class Layer:
    title: str
    crs: str
    wkb: NDArray[Any]
    columns: dict[str, list[Any]]

    def footprints(self) -> Footprints:
        if not len(self.wkb):
            raise UserError(
                f"The layer '{self.title}' has no features. Choose another, or clear its filter "
                "or selection."
            )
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
    read = _read_table if source.endswith(wire.TABLE_SUFFIX) else _read_file
    return read(source, fields, optional)


def _read_table(source: str, fields: Sequence[str], optional: Sequence[str]) -> Layer:
    with wire.open_table(Path(source)) as (header, rows):
        names = _match_fields(header.columns, fields, optional, header.name)
        places = {name: header.columns.index(own) for name, own in names.items()}
        geometry = header.columns.index(wire.GEOMETRY)
        wkb: list[bytes | None] = []
        columns: dict[str, list[Any]] = {name: [] for name in names}
        for row in rows:
            wkb.append(bytes.fromhex(row[geometry]) if row[geometry] else None)
            for name, place in places.items():
                columns[name].append(row[place])
    return Layer(header.name, header.crs, np.array(wkb, dtype=object), columns)


def _read_file(source: str, fields: Sequence[str], optional: Sequence[str]) -> Layer:
    import pyogrio

    title = Path(source).name
    try:
        path, layer = locate_layer(source)
        names = {}
        if fields or optional:
            present = list(pyogrio.read_info(path, layer)["fields"])
            names = _match_fields(present, fields, optional, title)
        meta, _, wkb, values = pyogrio.raw.read(path, layer, columns=list(names.values()))
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise UserError(
            f"Cannot read the layer '{title}': it is missing, damaged or not a vector file. "
            "Check the path, or export it as a GeoPackage."
        ) from error
    by_name = dict(zip(meta["fields"], values))
    columns = {name: by_name[own].tolist() for name, own in names.items()}
    return Layer(title, meta["crs"] or "", wkb, columns)


def locate_layer(source: str) -> tuple[str, str]:
    """The file and the layer that "file" or "file|layername=layer" stands for."""
    import pyogrio

    path, _, wanted = source.partition("|layername=")
    names = [name for name, geometry in pyogrio.list_layers(path) if geometry]
    if wanted in names or (not wanted and len(names) == 1):
        return path, wanted or names[0]
    if not names:
        raise UserError(f"'{Path(path).name}' has no layer with geometry. Choose another file.")
    raise UserError(
        f"'{Path(path).name}' has the layers {', '.join(names)}. "
        f'Name one, as in "{Path(path).name}|layername={names[0]}".'
    )


def _match_fields(
    present: Sequence[str], fields: Sequence[str], optional: Sequence[str], title: str
) -> dict[str, str]:
    """The layer's own spelling of each field."""
    own = {name.casefold(): name for name in present} | {name: name for name in present}
    found = {name: own.get(name) or own.get(name.casefold()) for name in (*fields, *optional)}
    for name in fields:
        if not found[name]:
            others = ", ".join(each for each in present if each != wire.GEOMETRY) or "none"
            raise UserError(f"The layer '{title}' has no field '{name}'. Its fields are: {others}.")
    return {name: spelling for name, spelling in found.items() if spelling}
