"""Reads the labelled data that `train`, `adapt` and `evaluate` are given."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from ...spec.errors import UserError
from ...spec.shared_parameters import LabelledData, RasterInput
from ..crops.windows import read_image_ids
from ..datasets.discovery import Dataset, read_folders
from ..datasets.examples import Example
from ..datasets.imagery import ImagerySource
from ..datasets.labels import read_labelled
from ..datasets.splits import SPLIT_NAMES, TEST, VAL, held_out
from ..geometry.footprints import Footprints
from ..io.rasters.imagery import open_imagery
from ..io.scenes import raster_source, raster_sources
from ..io.vectors.layers import read_layer
from ..review.matching import MatchedReviews
from ..runtime.progress import Progress


def labelled_examples(
    data: LabelledData,
    dataset: Dataset,
    progress: Progress,
    reviews: str | None = None,
    carry_over: str = "auto",
    *,
    for_scoring: bool = False,
) -> list[Example]:
    """Returns the examples in the folders, and those of the labelled or reviewed imagery.

    `for_scoring` takes only the held-out split of a folder that has splits.
    """
    labels, folders = (
        data.labels,
        list(dict.fromkeys(str(Path(n).resolve()) for n in data.folders or ())),
    )
    vocabulary = dataset.vocabulary.with_options(labels.scale, labels.map)
    if for_scoring:
        examples = [n for f in folders for n in held_out(read_folders([f], dataset, vocabulary))]
    else:
        is_alone = len(folders) == 1 and not data.post
        if is_alone and SPLIT_NAMES.get(Path(folders[0]).name.casefold()) in (VAL, TEST):
            progress.warn(
                f"The model learns from '{folders[0]}', because that is the only data given. "
                "Do not evaluate it on that folder."
            )
        examples = read_folders(folders, dataset, vocabulary, names_give_splits=not is_alone)
    on_footprints = dataset.needs_footprints or bool(data.footprints)
    shapes_name, shapes = (
        ("FOOTPRINTS", data.footprints) if on_footprints else ("LABELS", labels.layer)
    )
    needed = {"POST": data.post, shapes_name: shapes}
    if dataset.needs_labels:
        needed["LABEL_FIELD"] = labels.field or reviews
    if examples and not any((*needed.values(), data.pre, labels.layer)):
        return examples
    if not (data.post and shapes and all(needed.values())):
        missing = ", ".join(name for name, value in needed.items() if not value)
        *first, last = needed
        raise UserError(
            f"Give the labelled data as DATA, or as {', '.join(first)} and {last}. "
            f"Missing: {missing}."
        )
    grades: list[int | None]
    if not dataset.needs_labels:
        layer, grades = read_layer(shapes), []
    elif reviews:
        if labels.field:
            raise UserError("Both REVIEWS and LABEL_FIELD are given. Give one of them.")
        layer = read_layer(shapes)
        reviewed = _reviewed_grades(reviews, carry_over, data.post, layer.footprints(), progress)
        grades = list(map(reviewed.get, range(len(layer.wkb))))
    else:
        labels = labels if on_footprints else replace(labels, layer=None)
        layer, grades = read_labelled(shapes, labels, progress, vocabulary=dataset.vocabulary)
    source = ImagerySource(*raster_sources(data.post, data.pre), layer.footprints())
    return examples + dataset.from_imagery(source, grades, Path(source.post.title).stem)


def _reviewed_grades(
    reviews: str, carry_over: str, post: RasterInput, footprints: Footprints, progress: Progress
) -> dict[int, int]:
    matched = MatchedReviews.read(reviews, footprints, progress)
    image_ids: dict[int, str | None] = dict.fromkeys(matched.reviews)
    if usable := [each for each in matched.reviews if footprints.is_usable[each]]:
        with open_imagery(raster_source(post)) as imagery:
            image_ids |= zip(usable, read_image_ids(imagery, footprints.lon_lat[usable]))
    return matched.on_images(image_ids, carry_over, progress).training_labels()
