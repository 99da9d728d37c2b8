"""Assess a drawn town, or your own data, in headless QGIS, and write the deliverables."""

from __future__ import annotations

import argparse
import shutil
import sys
from pathlib import Path

import numpy as np
import pyogrio.raw
import rasterio
import shapely
from osgeo import gdal
from qgis.core import (
    QgsApplication,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProject,
    QgsRasterLayer,
    QgsReferencedRectangle,
    QgsSettings,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QSettings
from rasterio.transform import from_origin

from ..algorithms.job import JobAlgorithm, Values
from ..engine.io.vectors.layers import read_layer
from ..spec.errors import UserError
from ..spec.formats import LAYER_SEPARATOR
from ..spec.grades import GRADES
from ..spec.jobs.assess import ASSESS
from ..spec.jobs.reviews import CHECK_QUEUE
from ..spec.reviews import CHECK, Review, ReviewFile
from ..ui.deliver.package import MAP_FILE, package_name, write_package
from ..ui.tasks import run_job
from ..ui.workspace import file_name
from .open_data import EVENT_DATE
from .town import AVENUE_XS, CRS, HEIGHT_M, NORTH, WEST, WIDTH_M, draw_town

CHECKS, DOTS_PER_INCH = 40, 100


class PrintedFeedback(QgsProcessingFeedback):
    def pushInfo(self, info: str | None) -> None:
        print(info)

    def pushWarning(self, warning: str | None) -> None:
        print(warning)

    def reportError(self, error: str | None, fatalError: bool = False) -> None:
        print(error, file=sys.stderr)

    def setProgressText(self, text: str | None) -> None:
        print(text)


def start_qgis(settings: Path, *, with_widgets: bool = False) -> QgsApplication:
    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(settings))
    application = QgsApplication([], with_widgets)
    application.initQgis()
    gdal.UseExceptions()
    # Otherwise QGIS computes each image's statistics, which GDAL stores in or beside the input.
    QgsSettings().setValue("Raster/defaultContrastEnhancementLimits/multiBandSingleByte", "None")
    return application


def assess(parameters: dict[str, Path | None]) -> str:
    values = {name: str(path) for name, path in parameters.items() if path}
    context, feedback = QgsProcessingContext(), PrintedFeedback()
    results, succeeded = JobAlgorithm(ASSESS).run(values, context, feedback)
    if not succeeded:
        raise SystemExit(1)
    return str(results["OUTPUT"])


def fill_project(project: QgsProject, pre: Path | None, post: Path, output: str) -> None:
    if pre:
        project.addMapLayer(QgsRasterLayer(str(pre.resolve()), "Before"))
    after = QgsRasterLayer(str(post.resolve()), "After")
    damage = QgsVectorLayer(output, "Building damage")
    project.addMapLayer(after)
    project.addMapLayer(damage)
    project.setCrs(after.crs())
    extent = QgsReferencedRectangle(damage.extent().scaled(1.05), damage.crs())
    project.viewSettings().setDefaultViewExtent(extent)


def write_districts(path: Path) -> Path:
    """Cuts the drawn town along its avenues."""
    edges = WEST + np.array([0, *AVENUE_XS, WIDTH_M + 40])
    boxes = shapely.to_wkb(shapely.box(edges[:-1], NORTH - HEIGHT_M, edges[1:], NORTH))
    names = np.array(["West End", "Old Town", "Eastside"], object)
    pyogrio.raw.write(path, boxes, [names], ["name"], geometry_type="Polygon", crs=CRS)
    return path


def write_population(path: Path) -> Path:
    """Makes up 30 people for each hectare of the drawn town."""
    grid = {"width": 5, "height": 3, "transform": from_origin(WEST, NORTH, 100, 100), "crs": CRS}
    with rasterio.open(path, "w", driver="GTiff", count=1, dtype="float32", **grid) as raster:
        raster.write(np.full((1, 3, 5), 30, np.float32))
    return path


def simulate_checks(damage: str, path: Path) -> Path:
    """Does the blind random check, with the grades that were drawn in place of a person's."""
    path.unlink(missing_ok=True)
    (reviews := ReviewFile(path)).create()
    source = f"{damage}{LAYER_SEPARATOR}damage"
    queue = run_job(CHECK_QUEUE, {"INPUT": source, "REVIEWS": str(path)}, PrintedFeedback())
    layer = read_layer(source, ["drawn"])
    (lons, lats), drawn = layer.footprints().lon_lat.T.tolist(), layer.columns["drawn"]
    turns = list(zip(queue["ids"], queue["samples"], queue["units"]))[:CHECKS]
    reviews.add(
        Review(lons[key - 1], lats[key - 1], GRADES[drawn[key - 1]], CHECK, "demo", sample, unit)
        for key, sample, unit in turns
    )
    return path


def deliver(folder: Path, counting: Values, images: Values) -> Path:
    """Writes the package as the panel's page Deliver does, and a picture of its map."""
    package = folder / file_name(package_name(counting.get("TITLE")))
    shutil.rmtree(package, ignore_errors=True)
    try:
        write_package(package, counting | images, images, PrintedFeedback())
    except UserError as error:
        raise SystemExit(str(error)) from error
    with gdal.config_option("GDAL_PAM_ENABLED", "NO"):
        page = gdal.OpenEx(str(package / MAP_FILE), open_options=[f"DPI={DOTS_PER_INCH}"])
        gdal.Translate(str(folder / "damage.png"), page)
    return package


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for option in ("--pre", "--post", "--footprints"):
        parser.add_argument(option, type=Path)
    options = parser.parse_args()
    folder: Path = options.folder.resolve()
    pre, post, footprints = options.pre, options.post, options.footprints
    if is_drawn := not (pre or post or footprints):
        print("Drawing a town. It is not real imagery.")
        town = draw_town(folder / "town")
        pre, post, footprints = town.pre, town.post, town.footprints
    folder.mkdir(parents=True, exist_ok=True)

    application = start_qgis(folder / ".settings")
    inputs = {"PRE": pre, "POST": post, "FOOTPRINTS": footprints, "OUTPUT": folder / "damage.gpkg"}
    counting: Values = {"INPUT": (output := assess(inputs))}
    if is_drawn:
        print(f"Simulating {CHECKS} blind checks.")
        reviews = simulate_checks(output, folder / "reviews.gpkg")
        assess(inputs | {"REVIEWS": reviews})
        counting |= {
            "TITLE": "Tornado in a drawn town",
            "EVENT_DATE": EVENT_DATE,
            "CREDITS": "The town and its people are made up, and the checks are simulated.",
            "REVIEWS": str(reviews),
            "ZONES": str(write_districts(folder / "town" / "districts.gpkg")),
            "POPULATION": str(write_population(folder / "town" / "population.tif")),
        }
    package = deliver(folder, counting, {"IMAGE": str(post), "PRE": pre and str(pre)})
    project = QgsProject()
    fill_project(project, pre, post, output)
    project.write(str(folder / "damage.qgz"))
    del project  # it must not outlive QGIS
    application.exitQgis()
    print(f"The map, the report and the data are in {package}")
    print(f"Wrote damage.gpkg, damage.qgz and damage.png in {folder}")


if __name__ == "__main__":
    main()
