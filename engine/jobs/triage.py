"""Ranks a folder of photos by how much damage they seem to show."""

from __future__ import annotations

from contextlib import suppress
from itertools import compress
from pathlib import Path

import numpy as np
import shapely

from ...models.checkpoint import load_anomaly_model
from ...spec.errors import UserError
from ...spec.jobs.anomaly import TriageArguments, TriageResults
from ...spec.style import photo_style
from ..anomaly.hazard import open_hazard, ranking
from ..anomaly.photo_scores import PhotoScore, score_photos
from ..geometry.areas import Area
from ..geometry.projections import LON_LAT
from ..geometry.shapes import Shapes
from ..inference.device_choice import choose_device
from ..io.photos import (
    OTHER_SUFFIXES,
    SUFFIXES,
    UnreadablePicture,
    files_under,
    open_picture,
    position,
)
from ..io.vectors.areas import read_area
from ..io.vectors.output import NewFeatures, layer_output
from ..reports.html import write_page
from ..runtime.outputs import staged_files
from ..runtime.progress import Progress
from .inputs import provenance_of

MAX_PHOTOS = 50_000
_MAX_NAMED_IN_LOG = 20


def run(arguments: TriageArguments, progress: Progress) -> TriageResults:
    folder = Path(arguments.photos)
    with (
        staged_files(arguments.report) as (sheet_path,),
        layer_output(Path(arguments.output)) as layer,
        open_hazard(arguments.hazard, progress) as hazard,
    ):
        files, checkpoint = _photo_files(folder), load_anomaly_model(arguments.model)
        if arguments.area:
            files = _taken_in(read_area(arguments.area), folder, files, progress)
        device = choose_device(arguments.device, progress, checkpoint)
        results = score_photos([folder / each for each in files], checkpoint, device, progress)
        # A file's name need not be valid text.
        names = [each.as_posix().encode(errors="replace").decode() for each in files]
        scored = [
            (name, each) for name, each in zip(names, results) if isinstance(each, PhotoScore)
        ]
        skipped = {name: each for name, each in zip(names, results) if isinstance(each, str)}
        for name in list(skipped)[:_MAX_NAMED_IN_LOG]:
            progress.warn(f"Skipped '{name}': {skipped[name]}.")
        if not scored:
            raise UserError(f"No photo in '{folder}' can be read. Save them as JPEG or PNG.")

        scores = np.array([each.score for _, each in scored])
        lon_lat = [each.lon_lat or (None, None) for _, each in scored]
        points = np.array([each.lon_lat and shapely.Point(each.lon_lat) for _, each in scored])
        columns = {
            **ranking(scores, points, LON_LAT, hazard, progress),
            "photo": [name for name, _ in scored],
            "anomalous": (scores > checkpoint.network.thresholds.score).astype(int).tolist(),
            "lon": [each[0] for each in lon_lat],
            "lat": [each[1] for each in lon_lat],
            "problem": [None] * len(scored),
            "overlay": [each.overlay for _, each in scored],
        }
        ranked = NewFeatures(points, "Point", LON_LAT.to_wkt(), columns).sorted_by("rank")
        provenance = provenance_of(arguments.model, {"Photos": folder.resolve().name})
        if sheet_path:
            write_page(
                sheet_path,
                "photos.html",
                title="Photo triage",
                provenance=provenance,
                photos=(dict(zip(ranked.columns, row)) for row in zip(*ranked.columns.values())),
                skipped=skipped,
                is_weighted=bool(hazard),
            )
        progress.check()
        listed = ranked.with_rows(photo=list(skipped), problem=list(skipped.values()))
        layer.create(listed, photo_style(), provenance)
    return TriageResults(
        outputs={"OUTPUT": arguments.output, "REPORT": arguments.report},
        styles={"OUTPUT": photo_style()},
        provenance=provenance,
        scored=len(scored),
        anomalous=sum(columns["anomalous"]),
        located=int(shapely.is_geometry(points).sum()),
        skipped=len(skipped),
    )


def _taken_in(area: Area, folder: Path, files: list[Path], progress: Progress) -> list[Path]:
    """Leaves out the photos that were taken outside the area. Those without a position stay."""
    points, advance = np.full(len(files), None), progress.counter("Placing photos", len(files))
    for row, each in enumerate(files):
        with suppress(UnreadablePicture), open_picture(folder / each) as picture:
            points[row] = (lon_lat := position(picture)) and shapely.Point(lon_lat)
        advance(1)
    is_kept = shapely.is_missing(points) | area.contains(
        Shapes(shapely.to_wkb(points), LON_LAT, "")
    )
    if not is_kept.any():
        raise UserError(f"No photo in '{folder}' was taken in AREA. Change it, or leave it empty.")
    if not is_kept.all():
        progress.warn(f"{(~is_kept).sum():,} photos were taken outside AREA, and are left out.")
    return list(compress(files, is_kept))


def _photo_files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise UserError(f"There is no folder '{folder}'. Give the folder that holds the photos.")
    suffixes = (*SUFFIXES, *OTHER_SUFFIXES)
    files = [each for each in files_under(folder) if each.suffix.lower() in suffixes]
    if not files:
        raise UserError(f"'{folder}' holds no photos. Give a folder of JPEG, PNG or TIFF files.")
    if len(files) > MAX_PHOTOS:
        raise UserError(
            f"'{folder}' holds {len(files):,} photos, and the limit is {MAX_PHOTOS:,}. "
            "Run each of its subfolders on its own."
        )
    return files
