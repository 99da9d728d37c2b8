"""The graded buildings for Google Earth: a folder for each class, in the map's colours."""

from __future__ import annotations

import html
import io
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import shapely
from PIL import Image, ImageDraw

from ...spec.fields import NOT_ASSESSED as NOT_ASSESSED_LABEL
from ...spec.grades import GRADES, UNDAMAGED
from ...spec.situation import (
    NOT_VALIDATED,
    Situation,
    describe_dates,
    describe_interval,
    plain_text,
)
from ...spec.style import GRADE_COLOURS, NOT_ASSESSED_COLOUR
from ..geometry.shapes import in_chunks
from ..runtime.progress import Progress
from ..totals.buildings import NOT_ASSESSED, CountedBuildings
from ..totals.uses import NAME
from ..types import Indices
from .html import render

MAX_WITH_UNDAMAGED = 100_000  # Google Earth becomes very slow with more
_DECIMALS = 7  # about a centimetre


def write_kmz(
    path: Path,
    buildings: CountedBuildings,
    situation: Situation,
    words: Sequence[str],
    progress: Progress,
) -> None:
    """Writes the counted buildings. `words` names each grade in their data."""
    whole = situation["whole"]
    classes = [
        (each["label"], each["grades"], GRADE_COLOURS[each["grades"][0]])
        for each in reversed(whole["classes"])
    ] + [(NOT_ASSESSED_LABEL, [NOT_ASSESSED], NOT_ASSESSED_COLOUR)]
    is_drawn, lines = buildings.is_counted, _description(situation)
    if is_drawn.sum() > MAX_WITH_UNDAMAGED:
        is_drawn = is_drawn & (buildings.kinds != UNDAMAGED)
        lines.append("Buildings with no visible damage are not drawn, because there are so many.")
        progress.warn(
            f"There are over {MAX_WITH_UNDAMAGED:,} buildings, so the KMZ file leaves out those "
            "with no visible damage."
        )
    advance, folders = progress.counter("Writing the KMZ file", int(is_drawn.sum())), []

    def placemarks(rows: Indices, style: int) -> Iterator[str]:
        for chunk in in_chunks(rows):
            yield "".join(_placemarks(buildings, chunk, style, words))
            advance(len(chunk))

    for style, (label, kinds, colour) in enumerate(classes):
        is_own = np.isin(buildings.kinds, kinds)
        folders.append(
            {
                "label": label,
                "count": int(is_own.sum()),
                "colour": colour[5:7] + colour[3:5] + colour[1:3],  # KML has blue first
                "placemarks": placemarks(np.flatnonzero(is_own & is_drawn), style),
            }
        )
    # Google Earth reads a description as HTML, and replaces "$[name]" in it.
    description = "<br>".join(html.escape(each).replace("$", "&#36;") for each in lines)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        with io.TextIOWrapper(archive.open("doc.kml", "w"), "utf-8") as file:
            values = {"title": situation["title"], "description": description, "folders": folders}
            file.writelines(render("buildings.kml", **values))
        archive.writestr("dot.png", _dot())


def _description(situation: Situation) -> list[str]:
    whole = situation["whole"]
    totals = [
        f"{each['label']}: {each['count']:,} on the map"
        + (f"; corrected {describe_interval(each)}" if each["corrected"] else "")
        for each in (*whole["classes"], *whole["sums"])
    ]
    named = describe_dates(situation) | situation["sources"]
    about = [f"{name}: {text}" for name, text in named.items()]
    return [NOT_VALIDATED, *totals, situation["checking"], *situation["cautions"], *about]


def _placemarks(
    buildings: CountedBuildings, rows: Indices, style: int, words: Sequence[str]
) -> Iterator[str]:
    """A template would take several times as long for each building."""
    names = buildings.reviewed.layer.columns.get(NAME)
    for row, geometry in zip(rows.tolist(), _geometries(buildings, rows)):
        name = html.escape(plain_text(names[row])) if names and names[row] else ""
        kind, data = buildings.kinds[row], ""
        if kind < len(GRADES):
            graded_by = "person" if buildings.is_checked[row] else "model"
            data = (
                f'<ExtendedData><Data name="dmg_class"><value>{words[kind]}</value></Data>'
                f'<Data name="graded_by"><value>{graded_by}</value></Data></ExtendedData>'
            )
        yield (
            f"<Placemark>{name and f'<name>{name}</name>'}<styleUrl>#s{style}</styleUrl>"
            f"{data}{geometry}</Placemark>\n"
        )


def _geometries(buildings: CountedBuildings, rows: Indices) -> Iterator[str]:
    footprints = buildings.reviewed.footprints
    # Google Earth darkens a polygon that runs clockwise.
    polygons = shapely.reverse(shapely.normalize(footprints.polygons_in_degrees(rows)))
    parts, owners = shapely.get_parts(polygons, return_index=True)
    rings, part_of = shapely.get_rings(parts, return_index=True)
    boundaries: list[list[str]] = [[] for _ in parts]
    for part, wkt in zip(part_of.tolist(), shapely.to_wkt(rings, _DECIMALS, output_dimension=2)):
        side = "inner" if boundaries[part] else "outer"
        xy = wkt[wkt.index("(") + 1 : -1].replace(" ", ",").replace(",,", " ")
        boundaries[part].append(
            f"<{side}BoundaryIs><LinearRing><coordinates>{xy}</coordinates></LinearRing>"
            f"</{side}BoundaryIs>"
        )
    found: list[list[str]] = [[] for _ in rows]
    for owner, texts in zip(owners.tolist(), boundaries):
        found[owner].append(f"<Polygon>{''.join(texts)}</Polygon>")
    places = buildings.reviewed.lon_lat[rows].round(_DECIMALS).tolist()
    for texts, is_point, (lon, lat) in zip(found, footprints.are_points(rows), places):
        if texts and is_point:
            yield f"<Point><coordinates>{lon},{lat}</coordinates></Point>"
        else:
            yield (
                f"<MultiGeometry>{''.join(texts)}</MultiGeometry>" if texts[1:] else "".join(texts)
            )


def _dot() -> bytes:
    """Returns the icon of a point, which Google Earth would otherwise download."""
    picture, file = Image.new("RGBA", (32, 32)), io.BytesIO()
    ImageDraw.Draw(picture).ellipse((1, 1, 30, 30), "white", "black", 3)
    picture.save(file, "png")
    return file.getvalue()
