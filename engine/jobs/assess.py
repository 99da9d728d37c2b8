"""Grades every footprint, and writes the damage layer."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ...spec import provenance as entries
from ...spec.credits import credit_entries
from ...spec.errors import UserError
from ...spec.fields import DAMAGE_FIELDS, DOUBT, IMAGE_ID, KNOWN_GRADE, OTHER_VERDICT, Status
from ...spec.jobs.assess import AssessArguments, AssessResults
from ...spec.style import damage_style
from ..buildings.coverage import Coverage, measure_coverage
from ..damage.assessment import Assessment
from ..damage.columns import NO_GRADE, damage_columns, grades_in, legend, model_columns, tally
from ..datasets.labels import read_labelled
from ..geometry.areas import Area
from ..geometry.footprints import Footprints
from ..inference.imagery_checks import accepted
from ..io.scenes import imagery_credit
from ..io.vectors.areas import read_area, rows_in
from ..io.vectors.layers import Layer, read_layer
from ..io.vectors.output import layer_output
from ..review.matching import MatchedReviews
from ..review.teaching import KnownGrades, surveyed_grades
from ..runtime.progress import Progress
from ..types import Columns, Mask
from .inputs import learning_provenance, open_assessor, provenance_of

# A layer of release 0.2.0 lacks these.
_NEWER_FIELDS = {"dmg_base", DOUBT, IMAGE_ID, KNOWN_GRADE, OTHER_VERDICT}
_DETECTED = entries.describe_detected("the pre-event image")


def run(arguments: AssessArguments, progress: Progress) -> AssessResults:
    fills_gaps = arguments.buildings == "unassessed"
    with layer_output(Path(arguments.output)) as output:
        area = read_area(arguments.area) if arguments.area else None
        if arguments.footprints:
            layer, surveyed = _read_footprints(arguments.footprints, arguments, progress)
            if area and not fills_gaps:
                layer, surveyed = _limited(layer, surveyed, area, progress)
        else:
            layer, surveyed = _detect_footprints(arguments, progress.part(0, 0.5))
            progress = progress.part(0.5, 1)
        given, adds_detected = len(layer.wkb), arguments.add_detected == "yes"
        if arguments.footprints and adds_detected:
            layer = _with_detected(layer, arguments, progress.part(0, 0.5))
            progress = progress.part(0.5, 1)
        footprints, coverage = layer.footprints(), Coverage(None)
        matched = MatchedReviews.read(arguments.reviews, footprints, progress)
        wanted = _gaps(layer, area) if fills_gaps else None
        with open_assessor(
            arguments.model, arguments.images, footprints, arguments.device, progress, wanted
        ) as assessor:
            problems = assessor.check_imagery(arguments.skipped_checks, progress.part(0, 0))
            if arguments.footprints and not adds_detected:
                coverage = measure_coverage(assessor.extractor, area, progress)
            problems += accepted(coverage.problems, arguments.skipped_checks, progress)
            progress.log(
                f"Assessing {assessor.wanted.sum():,} buildings on {assessor.device.type}."
            )
            is_taught = bool(matched.reviews or surveyed)
            assessment = assessor.assess(
                progress.part(0, 0.95),
                problems,
                with_features=is_taught,
                finds_empty=coverage.shows_empty_footprints,
            )
        columns, classes = damage_columns(assessment), assessment.classes
        provenance = provenance_of(
            arguments.model, assessment.provenance, None if fills_gaps else area
        )
        credit = imagery_credit(arguments.images, arguments.imagery_credit)
        provenance |= credit_entries(layer.description, credit, fills_gaps)
        if not arguments.footprints:
            provenance[entries.FOOTPRINTS] = _DETECTED
        elif adds_detected:
            provenance[entries.ADDED_FOOTPRINTS] = f"{len(layer.wkb) - given:,}"
        provenance |= _missing_provenance(coverage, bool(arguments.images.pre), progress)
        is_graded = np.isfinite(assessment.probabilities[:, 0])
        if fills_gaps:
            _keep_earlier(columns, layer, ~is_graded)
            provenance |= _earlier_provenance(layer)
        matched = matched.on_images(columns[IMAGE_ID], arguments.carry_over, progress)
        # The rows that an earlier result keeps have their known grades in them already.
        earlier = surveyed_grades(layer.columns).items() if fills_gaps else ()
        surveyed = {row: grade for row, grade in earlier if is_graded[row]} | surveyed
        for building, grade in surveyed.items():
            columns[KNOWN_GRADE][building] = grade
        known, learning = KnownGrades(matched, surveyed), {}
        if is_taught:
            learning = _refine(columns, assessment, known, footprints, progress)
            provenance |= learning_provenance(int(learning["labels_used"]))
        known.apply(columns)
        labels, are_points = legend(classes), footprints.is_layer_of_points
        progress.check()
        style = damage_style(labels, for_points=are_points)
        output.write(layer, columns, style, provenance, replacing=fills_gaps)
    return AssessResults(
        {"OUTPUT": arguments.output},
        {"OUTPUT": style},
        provenance,
        tally(columns, classes),
        learning,
        coverage.missing_share,
    )


def _refine(
    columns: Columns,
    assessment: Assessment,
    known: KnownGrades,
    footprints: Footprints,
    progress: Progress,
) -> dict[str, float]:
    """Lets the known grades improve the model's fields, and returns figures for the results."""
    # SciPy takes a while to load, and most runs have no labels.
    from ..adaptation.cross_validation import MIN_LABELS, cross_validate_scene
    from ..damage.learner import Learner

    labels = known.labels(assessment.classes).graded_in(assessment.probabilities)
    if not len(labels):
        return {"labels_used": 0}
    learner = Learner.of(assessment.probabilities, assessment.features, footprints.lon_lat)
    refined, rows = learner.probabilities(learner.fit(labels)), learner.graded
    for name, values in model_columns(assessment, refined, rows).items():
        for row, value in zip(rows.tolist(), values):
            columns[name][row] = value
    others = np.setdiff1d(rows, labels.rows)
    changed = (refined[others].argmax(1) != assessment.probabilities[others].argmax(1)).sum()
    progress.log(
        f"The model learned from {len(labels):,} known grades. That changed the grades of "
        f"{changed:,} other buildings."
    )
    if len(labels) < MIN_LABELS:
        return {"labels_used": len(labels)}
    tested = cross_validate_scene(learner, labels, footprints.lon_lat, assessment.classes, progress)
    progress.log(tested.describe())
    return {"labels_used": len(labels), **tested.results()}


def _detect_footprints(
    arguments: AssessArguments, progress: Progress
) -> tuple[Layer, dict[int, int]]:
    """Finds the buildings on the pre-event image, and reads them as given footprints are read."""
    from .detected_footprints import detected_buildings  # most runs have footprints

    if arguments.buildings == "unassessed":
        raise UserError("FOOTPRINTS is missing. Give the earlier damage layer, to fill its gaps.")
    with detected_buildings(arguments, progress) as path:
        if not path:
            raise UserError("No building was found on the pre-event image. Give FOOTPRINTS.")
        progress.warn(f"The buildings were {_DETECTED}.")
        return _read_footprints(path, arguments, progress)


def _with_detected(layer: Layer, arguments: AssessArguments, progress: Progress) -> Layer:
    from .detected_footprints import with_detected

    if arguments.buildings == "unassessed":
        raise UserError(
            "Filling gaps adds no buildings. Set ADD_DETECTED to no, or BUILDINGS to all."
        )
    extended = with_detected(layer, arguments, progress)
    progress.log(f"{len(extended.wkb) - len(layer.wkb):,} detected buildings were added.")
    return extended


def _missing_provenance(coverage: Coverage, has_pre: bool, progress: Progress) -> dict[str, str]:
    """Warns of buildings without a footprint, and returns what the layer records of them."""
    if not coverage.missing_share:
        return {}
    share = f"{coverage.missing_share:.0%}"
    progress.warn(
        f"About {share} of the visible buildings have no footprint, so they are in no total. To "
        f"grade them too, {'' if has_pre else 'give a pre-event image and '}set ADD_DETECTED to "
        "yes. If you mean only a part of the image, give it as AREA.",
        repeats_result=True,
    )
    return {entries.MISSING_FOOTPRINTS: share}


def _read_footprints(
    source: str, arguments: AssessArguments, progress: Progress
) -> tuple[Layer, dict[int, int]]:
    """Returns the footprints, and the grades that LABELS gives some of them."""
    fills_gaps, options = arguments.buildings == "unassessed", arguments.labels
    names = [each.name for each in DAMAGE_FIELDS] if fills_gaps else []
    if options.layer or options.field:
        layer, grades = read_labelled(source, options, progress, optional=names)
    else:
        layer, grades = read_layer(source, optional=names), []
    if set(names) - set(layer.columns) - _NEWER_FIELDS:
        raise UserError(
            f"'{layer.title}' is no result of assess, so it has no gaps to fill. Give an earlier "
            "damage layer as FOOTPRINTS, or set BUILDINGS to all."
        )
    return layer, {row: grade for row, grade in enumerate(grades) if grade is not None}


def _limited(
    layer: Layer, surveyed: dict[int, int], area: Area, progress: Progress
) -> tuple[Layer, dict[int, int]]:
    """Leaves out the footprints outside the area, and their known grades."""
    rows = rows_in(area, layer)
    progress.log(f"{len(rows):,} of the {len(layer.wkb):,} footprints lie in the area.")
    return layer.take(rows), {n: surveyed[row] for n, row in enumerate(rows) if row in surveyed}


def _earlier_provenance(layer: Layer) -> dict[str, str]:
    """A layer whose gaps are filled keeps all its buildings, and so also its area."""
    lines = [
        each for each in layer.description.splitlines() if not each.startswith(f"{entries.AREA}: ")
    ]
    earlier = entries.read_provenance(layer.description)
    kept = {n: earlier[n] for n in (entries.AREA, entries.ADDED_FOOTPRINTS) if n in earlier}
    return {"Earlier result": "; ".join(lines) or layer.title} | kept


def _gaps(layer: Layer, area: Area | None) -> Mask:
    is_building = np.array(layer.columns["dmg_status"]) != Status.NO_BUILDING.value
    gaps = (grades_in(layer) == NO_GRADE) & is_building
    if area:
        gaps &= np.isin(np.arange(len(gaps)), rows_in(area, layer))
    if not gaps.any():
        where = " in AREA" if area else ""
        raise UserError(
            f"Every building of '{layer.title}'{where} has a grade, so there is no gap to fill."
        )
    return np.asarray(gaps)


def _keep_earlier(columns: Columns, earlier: Layer, is_kept: Mask) -> None:
    known = {"dmg_base": earlier.columns["dmg_model"]} | earlier.columns
    for name, values in columns.items():
        rows = zip(is_kept, known.get(name, [None] * len(values)), values)
        columns[name] = [old if kept else new for kept, old, new in rows]
