"""For the dock: brings a damage layer up to date with a model and the reviews, in place."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...models.checkpoint import Checkpoint
from ...spec.reviews import TEACH
from ..adaptation.trial import FEWEST_LABELS, try_refit
from ..data import suitability
from ..data.scenes import SceneSource, scene_examples
from ..footprints import Footprints
from ..grading import damage_columns
from ..outputs import staged_files
from ..progress import Progress
from ..review.layer_update import StoredLayer
from ..review.verdicts import Verdicts
from ..survey import Survey
from ..training.cards import adapted_card
from .inputs import Arguments, open_survey, provenance_of, rasters


def run(arguments: Arguments, progress: Progress) -> dict[str, Any]:
    stored = StoredLayer(arguments["INPUT"])
    results: dict[str, Any] = {}
    ids, layer = stored.read()
    footprints = layer.footprints()
    verdicts = Verdicts.read(arguments["REVIEWS"], footprints, progress)
    with open_survey(arguments, footprints, progress) as survey:
        model: Checkpoint | None = survey.checkpoint
        stored.require_image(survey.scene.post.title)
        if arguments["REFIT"]:
            model, results = _refit(survey, verdicts, arguments, progress)
            arguments = {**arguments, "MODEL": arguments["REFIT"]}
        if not model:
            return results
        columns = damage_columns(survey.probabilities(model, progress), survey.scene, model.classes)
        facts = provenance_of(arguments, survey.findings(progress))
    progress.check()
    counts = stored.update(ids, columns, survey.scene.post.title, verdicts, facts)
    disagreements = [[ids[key], each] for key, each in verdicts.disagreements().items()]
    return {**results, "counts": counts, "provenance": facts, "disagreements": disagreements}


def _refit(
    survey: Survey, verdicts: Verdicts, arguments: Arguments, progress: Progress
) -> tuple[Checkpoint | None, dict[str, Any]]:
    start, lessons, footprints = survey.checkpoint, verdicts.lessons(), survey.scene.footprints
    seen, embeddings = survey.embeddings_of(np.array(list(lessons), dtype=np.intp), progress)
    taught = Footprints(footprints.wkb[seen], footprints.crs, footprints.title)
    source = SceneSource(*rasters(arguments), taught, survey.scene.post.pixel_m)
    examples = scene_examples(source, [lessons[each] for each in seen], taught.title, {})
    suitability.require_labels(examples, start.classes, FEWEST_LABELS)
    embeddings = embeddings[[each.key for each in examples]]
    from_queue = [verdicts.reviews[seen[each.key]][-1].queue == TEACH for each in examples]
    adapted, verdict = try_refit(start, examples, embeddings, 0, progress, from_queue)
    if adapted:
        looks = survey.scene.findings["looks"][seen].astype(float)
        card = adapted_card(start, arguments["MODEL"], "head", examples, looks, None, verdict)
        adapted = replace(adapted, card=card)
        with staged_files(Path(arguments["REFIT"])) as (path,):
            adapted.save(path)
    return adapted, {"labels_used": len(examples), **verdict.results()}
