"""Writes the figures as one HTML page that needs nothing else."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import jinja2

from ..training.state import Epoch
from . import charts
from .figures import Figures
from .gallery import Mistake


def write_report(
    path: Path,
    title: str,
    facts: Mapping[str, str],
    figures: Figures,
    mistakes: Sequence[Mistake] = (),
    epochs: Sequence[Epoch] = (),
) -> None:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["figure"] = lambda value: "" if value is None else f"{value:.3f}"
    environment.filters["count"] = "{:,}".format
    calibration = figures.get("calibration")
    page = environment.get_template("report.html").render(
        title=title,
        facts=facts,
        figures=figures,
        mistakes=mistakes,
        loss_chart=epochs and charts.loss_chart(epochs),
        roc_chart=charts.roc_chart(figures["classes"]),
        calibration_chart=calibration and charts.calibration_chart(calibration),
    )
    path.write_text(page, encoding="utf-8")
