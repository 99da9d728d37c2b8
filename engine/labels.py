"""Gives footprints their known grades, from a field of their own or from another layer."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

import numpy as np
import shapely

from ..spec.errors import UserError
from ..spec.grades import parse_grade
from .footprints import Footprints
from .progress import Progress
from .vectors import Layer, read_layer

Grades = list["int | None"]
Parser = Callable[[object, str], "int | None"]


def read_labelled(
    footprints: str,
    labels: str | None,
    field: str | None,
    progress: Progress,
    parse: Parser = parse_grade,
) -> tuple[Layer, Grades]:
    """The footprints' layer, and each one's grade if it has one."""
    if not (labels or field):
        layer = read_layer(footprints)
        return layer, [None] * len(layer.wkb)
    field = require_field(field)
    graded = read_layer(labels or footprints, [field])
    layer = read_layer(footprints) if labels else graded
    return layer, known_grades(layer, graded, field, progress, parse)


def require_field(field: str | None) -> str:
    if not field:
        raise UserError("LABEL_FIELD is missing. Name the field that holds the known grade.")
    return field


def parsed_grades(layer: Layer, field: str, parse: Parser = parse_grade) -> Grades:
    where = f"the field '{field}' of '{layer.title}'"
    texts = ["" if value is None else str(value) for value in layer.columns[field]]
    grade_of = {text: parse(text, where) for text in dict.fromkeys(texts)}
    return [grade_of[text] for text in texts]


def known_grades(
    layer: Layer, labels: Layer, field: str, progress: Progress, parse: Parser = parse_grade
) -> Grades:
    footprints, grades = layer.footprints(), parsed_grades(labels, field, parse)
    if labels is not layer:
        grades = _matched(footprints, labels.footprints(), grades, progress)
    if all(grade is None for grade in grades):
        raise UserError(
            f"No building in '{layer.title}' gets a grade from the field '{field}' of "
            f"'{labels.title}'. Check that the field is filled in, and that the labels lie on "
            "the footprints."
        )
    return grades


def _matched(
    footprints: Footprints, labels: Footprints, grades: Grades, progress: Progress
) -> Grades:
    """A polygon labels the buildings whose middle it covers, or else the one that holds its own."""
    buildings = footprints.polygons(np.arange(len(footprints)))
    marks = shapely.transform(
        shapely.make_valid(shapely.from_wkb(labels.wkb, on_invalid="ignore")),
        lambda xy: footprints.projection.from_lon_lat(labels.projection.to_lon_lat(xy)),
    )
    covering = shapely.STRtree(marks).query(shapely.point_on_surface(buildings), "intersects")
    marks[covering[1]] = None
    within = shapely.STRtree(buildings).query(shapely.point_on_surface(marks), "intersects")
    found: dict[int, set[int]] = defaultdict(set)
    for building, mark in np.hstack([covering, within[::-1]]).T.tolist():
        if (grade := grades[mark]) is not None:
            found[building].add(grade)
    if disputed := sum(len(each) > 1 for each in found.values()):
        progress.warn(f"{disputed:,} buildings have labels that disagree, and are left unlabelled.")
    agreed = {building: each.pop() for building, each in found.items() if len(each) == 1}
    return [agreed.get(building) for building in range(len(footprints))]
