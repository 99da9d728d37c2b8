"""Writes the figures as one HTML page that needs nothing else."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from ..pages import write_page
from ..training.state import Epoch
from . import charts
from .detections import Detections
from .figures import Figures
from .gallery import worst_mistakes
from .subjects import Subject

_COUNTS = {"Buildings compared": "buildings", "Labelled, but not seen or graded": "not_graded"}


def write_report(
    path: Path,
    title: str,
    facts: Mapping[str, str],
    subject: Subject | Detections,
    figures: Figures,
    epochs: Sequence[Epoch] = (),
) -> None:
    counts = {name: f"{figures[key]:,}" for name, key in _COUNTS.items() if figures.get(key)}
    shared = {
        "title": title,
        "facts": {**facts, **counts},
        "figures": figures,
        "loss_chart": epochs and charts.loss_chart(epochs),
    }
    if isinstance(subject, Detections):
        histogram = charts.histogram(subject.scores, subject.is_anomalous, figures["threshold"])
        write_page(
            path, "detections.html", **shared, histogram=histogram, gallery=subject.gallery()
        )
        return
    rule, calibration = subject.gallery_rule, figures.get("calibration")
    write_page(
        path,
        "grades.html",
        **shared,
        mistakes=rule and worst_mistakes(subject.graded, subject.examples, rule),
        roc_chart=charts.roc_chart(figures["classes"]),
        calibration_chart=calibration and charts.calibration_chart(calibration),
    )
