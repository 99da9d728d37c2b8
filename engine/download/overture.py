"""Downloads Overture's buildings: its STAC index names the files, and their footers the rows."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from functools import partial
from typing import Any
from urllib.parse import unquote, urljoin

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from pyarrow import parquet
from shapely.geometry.base import BaseGeometry

from ...spec.errors import UserError
from ...spec.services import OSM, OVERTURE
from ..io.vectors.layers import require_size
from ..runtime.progress import Progress
from ..runtime.remote_file import Download
from ..runtime.web import fetch
from .buildings import Buildings, buildings_in, joined
from .documents import Document, fetch_document, first_text, record
from .geoparquet import RowGroups
from .parallel import in_parallel

_RELEASE = re.compile(r"/(\d{4}-\d\d-\d\d\.\d+)/[^/]*$")
_COLUMNS = (
    *("id", "geometry", "names.primary", "class", "subtype", "is_underground"),
    *("sources.dataset", "sources.provider"),
)
_MAX_CREDITED_SOURCES = 8


def download_buildings(
    address: str, area: BaseGeometry, event_date: date | None, progress: Progress
) -> Buildings:
    """Returns the buildings of the last release before the event, or else of the nearest."""
    release, url = _release(fetch_document(address, progress), event_date)
    if event_date and release[:10] > str(event_date):
        progress.warn(
            f"Overture's oldest release, {release}, is from after the event, so buildings that "
            "were destroyed may be missing. SOURCE osm gives the map of the day before."
        )
    with _format_errors():
        files = _files(urljoin(url, "collections.parquet"), area, progress)
        find = partial(RowGroups, area=area, columns=_COLUMNS, progress=progress)
        groups = list(in_parallel(find, files, "Finding the buildings", progress.part(0, 0.1)))
        table = _read(groups, area, progress.part(0.1, 1))
    # Some of the data sets that Overture joins ask for credit of their own.
    others = sorted(filter(None, map(first_text, pc.unique(table["source"]).to_pylist())))
    others = [each for each in others if each not in (OSM.title, OSM.name)][:_MAX_CREDITED_SOURCES]
    credit = ", ".join([OVERTURE.credit, *others])
    return Buildings(table, f"{OVERTURE.title}, release {release}", credit)


def _release(catalog: Document, event_date: date | None) -> tuple[str, str]:
    """Returns a release's name and address. Overture keeps those of the last two months."""
    urls = map(catalog.target, catalog.links("child"))
    releases = sorted((found[1], each) for each in urls if (found := _RELEASE.search(each)))
    if not releases:
        raise UserError(f"{catalog.url} lists no release of Overture Maps. Check the address.")
    earlier = [each for each in releases if not event_date or each[0][:10] <= str(event_date)]
    return earlier[-1] if earlier else releases[0]


def _files(index_url: str, area: BaseGeometry, progress: Progress) -> list[str]:
    """Returns the addresses of the files of buildings that meet the area."""
    content = pa.BufferReader(fetch(index_url, progress).content)
    index, files = Document(index_url, {}), {}
    # Some releases leave the column `collection` empty, but each address names the type.
    for item in parquet.ParquetFile(content).read(["assets", "bbox"]).to_pylist():
        mirrors = [record(each) for _, each in sorted(record(item["assets"]).items())]
        if any("/type=building/" in unquote(str(each.get("href"))) for each in mirrors):
            url = index.target(next(filter(index.web_address, mirrors), {}))
            files[url] = shapely.box(*(item["bbox"][n] for n in ("xmin", "ymin", "xmax", "ymax")))
    if not files:
        raise KeyError("type=building")
    return [url for url, box in files.items() if area.intersects(box)]


def _read(files: list[RowGroups], area: BaseGeometry, progress: Progress) -> Any:
    require_size(sum(each.min_rows for each in files), OVERTURE.title)
    download = Download({each.file: each.ranges for each in files})
    if missing := download.missing_bytes:
        progress.log(f"{max(missing / 1e6, 0.1):,.1f} MB of buildings will be downloaded.")
    advance = download.run(progress).counter("Reading the buildings", sum(map(len, files)))
    tables = []
    for file in files:
        for table in file.tables():
            tables.append(_buildings(table, area))
            require_size(sum(map(len, tables)), OVERTURE.title)
            advance(1)
    return joined(tables)


def _buildings(table: Any, area: BaseGeometry) -> Any:
    if "is_underground" in table.column_names:
        table = table.filter(pc.invert(table["is_underground"].fill_null(False)))
    if "sources" in table.column_names:
        table = table.append_column("source", _first_of_each(table["sources"].combine_chunks()))
    table = table.flatten()
    return buildings_in(
        area,
        shapely.from_wkb(table["geometry"].to_numpy()),
        source_id=_first_given(table, "id"),
        source=_first_given(table, "source.dataset", "source.provider"),  # the second is newer
        use=_first_given(table, "class", "subtype"),
        name=_first_given(table, "names.primary"),
    )


def _first_of_each(lists: Any) -> Any:
    """Returns the first entry of each list, or null. The first source gave the outline."""
    firsts = np.full(len(lists), -1)
    rows, positions = np.unique(pc.list_parent_indices(lists), return_index=True)
    firsts[rows] = positions
    return lists.flatten().take(pa.array(firsts, mask=firsts < 0))


def _first_given(table: Any, *names: str) -> Any:
    """Returns each row's first text in these columns. Releases differ in which they have."""
    columns = [table[each].cast("string") for each in names if each in table.column_names]
    return pc.coalesce(*columns, pa.nulls(len(table), "string"))


@contextmanager
def _format_errors() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, KeyError, shapely.errors.ShapelyError) as error:
        raise UserError(
            "Overture's files are damaged, or have a form that this version of Aftermath does not "
            "know. Try again, update Aftermath, or set SOURCE to osm."
        ) from error
