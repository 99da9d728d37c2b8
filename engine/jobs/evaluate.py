"""Measures a model on labelled data, or a damage layer against reference labels."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...models.checkpoint import load_checkpoint
from ...models.presets import RECIPES
from ...models.settings import CropRule
from ...spec.errors import UserError
from ...spec.fields import PROBABILITY_FIELDS
from ...spec.style import outcome_style
from ..data import suitability
from ..data.discovery import read_folders
from ..data.examples import Example
from ..data.scenes import SceneSource, scene_examples
from ..data.splits import TEST, VAL
from ..devices import pick_device
from ..evaluation.figures import Figures, breakdown, figures, headline
from ..evaluation.subjects import Subject, layer_on_labels, model_on_data, outcome_columns
from ..labels import Grades, known_grades, require_field
from ..layer_output import layer_output
from ..outputs import staged_files
from ..progress import Progress
from ..vectors import read_layer
from .inputs import Arguments, rasters


def run(arguments: Arguments, progress: Progress) -> dict[str, Any]:
    if bool(arguments["DATA"]) == bool(arguments["INPUT"]):
        raise UserError("Give either DATA, to evaluate a model, or INPUT, to evaluate a layer.")
    if arguments["DATA"] and arguments["OUTPUT"]:
        raise UserError("OUTPUT maps the errors of a damage layer. Give INPUT, or leave it empty.")
    mapping = layer_output(Path(arguments["OUTPUT"])) if arguments["OUTPUT"] else nullcontext()
    files = staged_files(arguments["METRICS"], arguments["REPORT"])
    with files as (metrics_path, report_path), mapping as output:
        evaluation = (_of_model if arguments["DATA"] else _of_layer)(arguments, progress)
        subject, facts = evaluation.subject, evaluation.facts
        found = _figures(evaluation, arguments["BREAKDOWN"])
        if metrics_path:
            document = json.dumps({**found, "about": facts}, indent=1, allow_nan=False)
            metrics_path.write_text(document, encoding="utf-8")
        if report_path:
            from ..evaluation.gallery import worst_mistakes
            from ..evaluation.report import write_report

            rule = evaluation.gallery_rule
            mistakes = worst_mistakes(subject.graded, subject.examples, rule) if rule else []
            write_report(report_path, "Evaluation of building damage", facts, found, mistakes)
        progress.check()
        if output:
            columns = outcome_columns(subject, evaluation.reference, arguments["DAMAGED_FROM"])
            output.write(arguments["INPUT"], columns, outcome_style(), facts)
    outputs = {name: arguments[name] for name in ("METRICS", "REPORT", "OUTPUT")}
    return {**outputs, **headline(subject.graded), "provenance": facts}


@dataclass(frozen=True)
class _Evaluation:
    subject: Subject
    labelled: int
    facts: dict[str, str]
    gallery_rule: CropRule | None
    reference: Grades  # of each feature, where a layer is evaluated


def _of_model(arguments: Arguments, progress: Progress) -> _Evaluation:
    checkpoint, device = load_checkpoint(arguments["MODEL"]), pick_device(arguments["DEVICE"])
    examples = read_folders(arguments["DATA"])
    splits = {each.split for each in examples}
    split = next((each for each in (TEST, VAL) if each in splits), None)
    if split:
        progress.log(f"Of data with splits, only the {split} split is used.")
        examples = [each for each in examples if each.split in (split, None)]
    hide_pre = arguments["DATES"] == "pairs-without-pre"
    if arguments["DATES"] != "all":
        examples = [each for each in examples if each.has_pre]
        if not examples:
            raise UserError("No building has a pre-event image. Set DATES to all.")
    offered = [replace(each, has_pre=False) for each in examples] if hide_pre else examples
    usable = suitability.with_needed_pre(offered, checkpoint.network.architecture, progress)
    suitability.require_rule(usable, checkpoint.crop_rule)
    _require_attribute(usable, arguments["BREAKDOWN"])
    facts = {
        "Model": Path(arguments["MODEL"]).name,
        "Data": ", ".join("/".join(Path(each).resolve().parts[-2:]) for each in arguments["DATA"]),
        "Split": split or "all",
        "Dates": arguments["DATES"],
    }
    subject = model_on_data(checkpoint, usable, device, progress, hide_pre=hide_pre)
    return _Evaluation(subject, len(examples), facts, checkpoint.crop_rule, [])


def _of_layer(arguments: Arguments, progress: Progress) -> _Evaluation:
    field, attribute = require_field(arguments["LABEL_FIELD"]), arguments["BREAKDOWN"]
    needed = ["damage", *([] if arguments["LABELS"] else [field])]
    optional = [each.name for each in PROBABILITY_FIELDS] + ([attribute] if attribute else [])
    layer = read_layer(arguments["INPUT"], needed, optional)
    labels = read_layer(arguments["LABELS"], [field]) if arguments["LABELS"] else layer
    reference = known_grades(layer, labels, field, progress)
    source = SceneSource(*rasters(arguments), layer.footprints())
    own = {attribute: layer.columns[attribute]} if attribute in layer.columns else {}
    examples = scene_examples(source, reference, layer.title, own)
    _require_attribute(examples, attribute)
    facts = {"Layer": layer.title, "Reference": f"{labels.title}, field {field}"}
    if arguments["OUTPUT"]:
        facts["Positive"] = f"{arguments['DAMAGED_FROM']} or worse"
    rule = RECIPES["compact"].crop_rule if arguments["POST"] else None
    return _Evaluation(layer_on_labels(layer, examples), len(examples), facts, rule, reference)


def _attributes(example: Example) -> dict[str, object]:
    own = {name.casefold(): value for name, value in example.attributes.items()}
    return {"event": example.event, "has_pre": example.has_pre, **own}


def _require_attribute(examples: Sequence[Example], attribute: str | None) -> None:
    known = {name for each in examples for name in _attributes(each)} if attribute else set()
    if attribute and attribute.casefold() not in known:
        raise UserError(
            f"The buildings have no attribute '{attribute}'. Give BREAKDOWN as a field of the "
            f"damage layer, or as one of: {', '.join(sorted(known))}."
        )


def _figures(evaluation: _Evaluation, attribute: str | None) -> Figures:
    graded, examples = evaluation.subject.graded, evaluation.subject.examples
    attributes = [_attributes(each) for each in examples]
    tables = {}
    for name in filter(None, ("event", "has_pre", attribute)):
        groups = breakdown(graded, [each.get(name.casefold()) for each in attributes])
        if len(groups) > 1 or name == attribute:
            tables[name] = groups
    return {
        **figures(graded),
        "not_graded": evaluation.labelled - len(examples),
        "breakdown": tables,
    }
