"""For the dock: the buildings to review next."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from ...spec.errors import UserError
from ...spec.fields import PROBABILITY_FIELDS
from ...spec.reviews import CHECK, ReviewFile
from ..grading import probabilities_in
from ..progress import Progress
from ..review.check import CheckSample, sample_of, stratify
from ..review.layer_update import StoredLayer
from ..review.teach import teaching_order
from ..review.verdicts import Verdicts
from .inputs import Arguments, open_survey

_TEACH_LENGTH, _CHECK_LENGTH = 150, 1000
# A random part of a large layer has as much to teach as all of it.
_MOST_CANDIDATES = 8000


def run(arguments: Arguments, progress: Progress) -> dict[str, Any]:
    stored = StoredLayer(arguments["INPUT"])
    return (_check if arguments["QUEUE"] == CHECK else _teach)(stored, arguments, progress)


def _teach(stored: StoredLayer, arguments: Arguments, progress: Progress) -> dict[str, Any]:
    ids, layer = stored.read(["dmg_model"])
    footprints = layer.footprints()
    reviewed = list(Verdicts.read(arguments["REVIEWS"], footprints, progress).reviews)
    graded = np.flatnonzero([each is not None for each in layer.columns["dmg_model"]])
    drawn = np.random.default_rng(len(reviewed)).permutation(graded)[:_MOST_CANDIDATES]
    with open_survey(arguments, footprints, progress) as survey:
        stored.require_image(survey.scene.post.title)
        seen, embeddings = survey.embeddings_of(np.array([*drawn, *reviewed], np.intp), progress)
    picks = teaching_order(
        embeddings,
        survey.checkpoint.probabilities(embeddings),
        footprints.inner_points(seen),
        np.flatnonzero(np.isin(seen, reviewed)),
        _TEACH_LENGTH,
        seed=len(reviewed),
    )
    return {"ids": [ids[each] for each in seen[picks]]}


def _check(stored: StoredLayer, arguments: Arguments, _: Progress) -> dict[str, Any]:
    ids, layer = stored.read([each.name for each in PROBABILITY_FIELDS])
    footprints, file = layer.footprints(), ReviewFile(Path(arguments["REVIEWS"]))
    probabilities = np.nan_to_num(probabilities_in(layer))
    graded = np.flatnonzero(probabilities.any(axis=1))
    if not len(graded):
        raise UserError("The model has graded none of these buildings, so there is none to check.")
    sample = sample_of(file, footprints, len(graded))
    if not sample or len(sample.strata) != len(graded):
        places = footprints.inner_points(graded)
        sample = CheckSample.draw(
            places, stratify(places, probabilities[graded]), np.random.default_rng()
        )
        file.add(samples=[sample.stored()])
    done = sample.verdicts(file.reviews())
    units = [each for each in sample.units.tolist() if each not in done][:_CHECK_LENGTH]
    building_of = dict(footprints.holding(sample.lon_lat[units]).T.tolist()) if units else {}
    return {
        "ids": [ids[building_of[each]] for each in sorted(building_of)],
        "units": [units[each] for each in sorted(building_of)],
        "sample": sample.uid,
    }
