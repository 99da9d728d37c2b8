"""Times every job through the command line, the toolbox and the panel, small and large.

A command starts cold. The toolbox and the panel have a warm worker, as after their first job.
"""

from __future__ import annotations

import os
import shutil
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import processing
import pyogrio
from qgis.core import QgsApplication, QgsProject, QgsRasterLayer, QgsVectorLayer
from qgis.gui import QgsMapCanvas
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QEventLoop

from ..algorithms.provider import Provider
from ..engine.runtime.cache import VARIABLE
from ..tools.demo import start_qgis
from ..ui.dock import Dock
from ..ui.images import Image
from .anomaly import corner_of
from .common import in_own_process, link, parser, print_table, run_job
from .mosaic import base_mosaic

# Buildings, those of them that are learned from, the side of a heatmap in pixels, and photos.
_SIZES = {"small": (500, 300, 2000, 30), "large": (10_000, 2000, 6000, 600)}

Jobs = dict[str, tuple[str, dict[str, Any]]]  # each one's input in words, and its parameters


def jobs_of(size: str, given: Namespace, folder: Path) -> Jobs:
    """Each job's outputs are names without a folder."""
    buildings, learned, side_px, photos = _SIZES[size]
    made = base_mosaic(given)
    meta, _, wkb, _ = pyogrio.raw.read(made.footprints, max_features=buildings)
    for name, count in (("houses", buildings), ("labelled", learned)):
        grades = [np.arange(count) % 4]  # they mean nothing: only the time counts
        options = {"geometry_type": "Polygon", "crs": meta["crs"]}
        pyogrio.raw.write(folder / f"{name}.gpkg", wkb[:count], grades, ["grade"], **options)
    for path in sorted(given.data.glob("aider/test/*/*"))[:photos]:
        link(path, folder / "photos" / f"{path.parent.name}-{path.name}")
    image = in_own_process(corner_of, made.post, side_px, folder / "corner.tif")
    dates = {"PRE": made.pre, "POST": made.post}
    scene, damage = {**dates, "FOOTPRINTS": folder / "houses.gpkg"}, folder / "cli" / "damage.gpkg"
    lesson = {**dates, "FOOTPRINTS": folder / "labelled.gpkg", "LABEL_FIELD": "grade"}
    many, few, report = f"{buildings:,} buildings", f"{learned:,} labels", {"REPORT": "page.html"}
    return {
        "assess": (many, {**scene, "OUTPUT": "damage.gpkg"}),
        "summarize": (many, {"INPUT": damage, "OUTPUT": "zones.gpkg", **report}),
        "evaluate": (many, {"INPUT": damage, "LABEL_FIELD": "grade", **report}),
        "crops": (f"{learned:,} buildings", {**lesson, "OUTPUT": "crops"}),
        "adapt": (few, {**lesson, "METHOD": "head", "OUTPUT": "adapted.safetensors"}),
        "train": (few, {**lesson, "EPOCHS": 1, "OUTPUT": "trained.safetensors"}),
        "heatmap": (f"{(side_px / 2000) ** 2:g} km²", {"IMAGE": image, "OUTPUT": "heat.tif"}),
        "triage": (f"{photos} photos", {"PHOTOS": folder / "photos", "OUTPUT": "p.gpkg", **report}),
    }


def placed(parameters: dict[str, Any], folder: Path) -> dict[str, str]:
    folder.mkdir(exist_ok=True)
    return {
        name: str(folder / value if name in ("OUTPUT", "REPORT") else value)
        for name, value in parameters.items()
    }


def panel_buttons(dock: Dock, jobs: Jobs, folder: Path) -> dict[str, Callable[[], None]]:
    """The jobs that the panel has, with their layers chosen."""
    project, scene = QgsProject.instance(), jobs["assess"][1]
    assert project
    project.clear()
    project.setFileName(str(folder / "work.qgz"))
    for name in ("POST", "PRE", "FOOTPRINTS"):
        kind = QgsVectorLayer if name == "FOOTPRINTS" else QgsRasterLayer
        project.addMapLayer(layer := kind(str(scene[name]), name))
        dock.workspace.remember(name, layer.id())
    dock.assess.refresh()
    project.addMapLayer(corner := QgsRasterLayer(str(jobs["heatmap"][1]["IMAGE"]), "corner"))
    dock.show()
    dock.turn_to(dock.quick_look)
    dock.quick_look.photos.setFilePath(str(jobs["triage"][1]["PHOTOS"]))

    def press(page: Any, button: Any) -> None:
        QgsApplication.processEvents()  # a page checks its form soon after a change
        button.click()
        assert page.run.runner.is_busy
        while page.run.runner.is_busy:
            QgsApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)

    def find_hotspots() -> None:
        dock.quick_look.image.choose(Image([corner]))
        press(dock.quick_look, dock.quick_look.heatmap)

    return {
        "assess": partial(press, dock.assess, dock.assess.start),
        "heatmap": find_hotspots,
        "triage": partial(press, dock.quick_look, dock.quick_look.triage),
    }


def seconds(work: Callable[[], object]) -> str:
    shutil.rmtree(os.environ[VARIABLE], ignore_errors=True)
    began = time.perf_counter()
    work()
    return f"{time.perf_counter() - began:.1f}"


def rows_of(size: str, given: Namespace, dock: Dock, folder: Path) -> list[list[object]]:
    jobs = jobs_of(size, given, folder)
    buttons, rows = panel_buttons(dock, jobs, folder), list[list[object]]()
    for name in given.jobs or jobs:
        about, parameters = jobs[name]
        options = {key.lower(): each for key, each in placed(parameters, folder / "cli").items()}
        row = [f"`{name}`", about, f"{run_job(name, **options).seconds:.1f}"]
        for run in ("warm-up", "toolbox") if size == "small" else ("toolbox",):
            in_toolbox = seconds(
                partial(processing.run, f"aftermath:{name}", placed(parameters, folder / run))
            )
        rows.append([*row, in_toolbox, seconds(buttons[name]) if name in buttons else ""])
    return rows


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--jobs", nargs="+", help="all by default; assess comes first")
    given = options.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {VARIABLE: f"{scratch}/cache", "GDAL_PAM_ENABLED": "NO"}
        application, provider = start_qgis(Path(scratch), with_widgets=True), Provider()
        registry = QgsApplication.processingRegistry()
        assert registry
        registry.addProvider(provider)
        canvas = QgsMapCanvas()
        dock = Dock(canvas, lambda: None)
        for size in _SIZES:
            (folder := Path(scratch, size)).mkdir()
            header = [size, "input", "command, s", "toolbox, s", "panel, s"]
            print_table(header, rows_of(size, given, dock, folder))
        dock.remove()
        sip.delete(dock)
        application.exitQgis()


if __name__ == "__main__":
    main()
