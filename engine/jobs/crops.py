"""Cuts a crop set."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ...models.checkpoint import load_damage_model
from ...spec.jobs.crops import CropsArguments, CropsResults
from ..crops.extraction import open_extractor
from ..datasets.crop_set import write_crop_set
from ..datasets.labels import read_labelled
from ..io.scenes import raster_sources
from ..io.vectors.areas import read_area, rows_in
from ..io.vectors.layers import read_layer
from ..runtime.outputs import staged_folder
from ..runtime.progress import Progress


def run(arguments: CropsArguments, progress: Progress) -> CropsResults:
    with staged_folder(Path(arguments.output).absolute()) as folder:
        source, labels = arguments.footprints, arguments.labels
        if labels.layer or labels.field:
            layer, grades = read_labelled(source, labels, progress)
        else:
            layer = read_layer(source)
            grades = [None] * len(layer.wkb)
        if arguments.area:
            rows = rows_in(read_area(arguments.area), layer)
            layer, grades = layer.take(rows), [grades[row] for row in rows]
        rule = load_damage_model(arguments.model).crop_rule
        images = raster_sources(arguments.images.post, arguments.images.pre)
        with open_extractor(*images, layer.footprints(), rule) as extractor:
            extractor.download(np.arange(len(grades))).announce(progress)
            cut = write_crop_set(folder, extractor, rule, grades, progress)
    labelled = sum(grade is not None for grade in grades)
    return CropsResults({"OUTPUT": arguments.output}, len(grades), cut, labelled)
