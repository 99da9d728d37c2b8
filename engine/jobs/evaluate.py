"""Measures a model on labelled data, or a damage layer against reference labels."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...spec.errors import UserError
from ...spec.jobs.evaluate import EvaluateArguments, EvaluateResults
from ...spec.style import outcome_style
from ..datasets.imagery import ImagerySource, imagery_examples
from ..datasets.labels import read_labelled
from ..evaluation.figures import Figures, require_attribute
from ..evaluation.layer import LAYER_FIELDS, evaluate_layer, outcome_columns
from ..evaluation.leakage import Leakage
from ..io.rasters.source import RasterSource
from ..io.vectors.layers import Layer
from ..io.vectors.output import layer_output
from ..reports.evaluation import EvaluationReport, write_damage_report
from ..runtime.outputs import staged_files
from ..runtime.progress import Progress
from ..types import Columns

if TYPE_CHECKING:  # evaluating a layer needs no torch, which takes seconds to load
    from .tasks import Evaluation


@dataclass(frozen=True)
class Measured:
    """The evaluation of a model or of a layer, with what its outputs need."""

    evaluation: Evaluation
    write_report: Callable[[Path, EvaluationReport, Any], None]
    labelled: int  # the labels that were given, also those that could not be scored
    leakage: Leakage
    provenance: dict[str, str]
    errors: tuple[Layer, Columns] | None = None  # a layer, and the fields that map its errors


def run(arguments: EvaluateArguments, progress: Progress) -> EvaluateResults:
    layer = arguments.input
    if bool(layer) == bool(arguments.data or (arguments.labels.layer and not layer)):
        raise UserError("Give either DATA, to evaluate a model, or INPUT, to evaluate a layer.")
    if arguments.output and not layer:
        raise UserError("OUTPUT maps the errors of a damage layer. Give INPUT, or leave it empty.")
    mapping = layer_output(Path(arguments.output)) if arguments.output else nullcontext()
    files = staged_files(arguments.metrics, arguments.report)
    with files as (metrics_path, report_path), mapping as output:
        if layer:
            measured = _measure_layer(layer, arguments, progress)
        else:
            from .model_evaluation import measure_model

            measured = measure_model(arguments, progress)
        evaluation, leakage = measured.evaluation, measured.leakage
        headline = {**evaluation.headline(), "left_out": leakage.left_out}
        provenance = measured.provenance | _announce(headline, leakage, progress)
        if metrics_path or report_path:
            figures = evaluation.figures(arguments.breakdown) | {
                "left_out": leakage.left_out,
                "not_graded": measured.labelled - leakage.left_out - len(evaluation.examples),
            }
        if metrics_path:
            document = json.dumps({**figures, "about": provenance}, indent=1, allow_nan=False)
            metrics_path.write_text(document, encoding="utf-8")
        if report_path:
            report = EvaluationReport("Evaluation", provenance, figures)
            measured.write_report(report_path, report, evaluation)
        progress.check()
        if output and measured.errors:
            output.write(*measured.errors, outcome_style(), provenance)
    outputs = {"METRICS": arguments.metrics, "REPORT": arguments.report, "OUTPUT": arguments.output}
    styles = {"OUTPUT": outcome_style()}
    return EvaluateResults(outputs, styles, provenance, headline, leakage.caution)


def _announce(headline: Figures, leakage: Leakage, progress: Progress) -> dict[str, str]:
    """Says in words what was scored and how well. Returns the notes that the outputs keep."""
    notes = leakage.notes()
    for note in notes.values():
        progress.log(note)
    if "macro_f1" in headline:
        progress.log(
            f"The model is right for {headline['accuracy']:.0%} of the labels. Its macro F1 is "
            f"{headline['macro_f1']:.2f}. That score runs from 0 to 1, and counts each grade in "
            "the labels equally, however rare it is."
        )
    if leakage.caution:
        progress.warn(leakage.caution)
        notes["Caution"] = leakage.caution
    return notes


def _measure_layer(name: str, arguments: EvaluateArguments, progress: Progress) -> Measured:
    attribute, labels = arguments.breakdown, arguments.labels
    optional = [*LAYER_FIELDS, *filter(None, [attribute])]
    layer, reference = read_labelled(name, labels, progress, ["damage"], optional)
    # Without imagery there is no gallery, so nothing is ever cut from this source.
    source, gallery_rule = ImagerySource(RasterSource(()), None, layer.footprints()), None
    if arguments.post and arguments.report:
        from ...models.registry import RECIPES
        from ..io.scenes import raster_sources

        source.post, source.pre = raster_sources(arguments.post, arguments.pre)
        gallery_rule = RECIPES["compact"].crop_rule
    own = {attribute: layer.columns[attribute]} if attribute and attribute in layer.columns else {}
    examples = imagery_examples(source, reference, layer.title, own)
    require_attribute(examples, attribute)
    folder = Path(name.partition("|")[0]).parent
    evaluation, leakage = evaluate_layer(layer, examples, arguments.model, folder)
    provenance, errors = {"Layer": layer.title, "Reference": f"the field {labels.field}"}, None
    if arguments.output:
        provenance["Positive"] = f"{arguments.damaged_from} or worse"
        errors = layer, outcome_columns(evaluation, reference, arguments.damaged_from)
    evaluation = replace(evaluation, gallery_rule=gallery_rule)
    return Measured(evaluation, write_damage_report, len(examples), leakage, provenance, errors)
