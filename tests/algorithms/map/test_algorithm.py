"""The map of the drawn town, read back from its PDF with Poppler and GDAL."""

import re
import shutil
import subprocess
from types import SimpleNamespace

import numpy as np
import pyogrio
import pytest
import rasterio.warp
import shapely
from osgeo import gdal
from PIL import ImageColor
from qgis.core import (
    QgsProcessingException,
    QgsReadWriteContext,
)

from aftermath.algorithms.map import buildings, pages, pdf
from aftermath.bridge.worker import ResultsFeedback
from aftermath.engine.jobs import run_job
from aftermath.engine.runtime.progress import Progress
from aftermath.spec.grades import GRADES
from aftermath.spec.reviews import Review, ReviewFile
from aftermath.spec.situation import NOT_VALIDATED, describe_interval
from aftermath.spec.style import GRADE_COLOURS
from aftermath.tools.town import CRS, NORTH, WEST

TITLE = "[% 6*7 %] <i>Смерч</i> & $CURRENT_DATE"
ZONE_NAMES = ["[% 8*9 %] <b>West", "Восток", "Far away"]


def text_of(path, page=1):
    command = ["pdftotext", "-layout", "-f", str(page), "-l", str(page), path, "-"]
    return subprocess.check_output(command, text=True)


@pytest.fixture(scope="module")
def work(processing, town, tmp_path_factory):
    """A damage layer with the grades that were drawn, 25 blind checks of it, and its totals."""
    folder = tmp_path_factory.mktemp("map")
    _, _, shapes, (drawn,) = pyogrio.raw.read(town.footprints, columns=["drawn"])
    centres = shapely.centroid(shapely.from_wkb(shapes))
    grades = np.where(shapely.get_x(centres) < WEST + 410, drawn, np.nan)
    damage, zones = str(folder / "damage.gpkg"), str(folder / "districts.gpkg")
    options = {"geometry_type": "Polygon", "crs": CRS}
    columns = {
        "damage": grades,
        "dmg_model": grades,
        "dmg_image": np.full(len(shapes), "a", object),
    }
    pyogrio.raw.write(damage, shapes, [*columns.values()], [*columns], **options)
    wests = WEST + np.array([0, 210, 5000])
    boxes = shapely.to_wkb(shapely.box(wests, NORTH - 280, wests + 210, NORTH))
    pyogrio.raw.write(zones, boxes, [np.array(ZONE_NAMES, object)], ["name"], **options)

    (reviews := ReviewFile(folder / "reviews.gpkg")).create()
    inputs = {"INPUT": f"{damage}|layername=damage", "REVIEWS": str(reviews.path)}
    queue = run_job("check", inputs, Progress(lambda _: None))
    places = shapely.get_coordinates(centres).T
    lon, lat = rasterio.warp.transform(CRS, "EPSG:4326", *places)
    turns = list(zip(np.subtract(queue.ids, 1), queue.samples, queue.units))[:25]
    reviews.add(
        Review(lon[n], lat[n], GRADES[drawn[n]], "check", "Ana", *rest) for n, *rest in turns
    )

    counting = inputs | {"ZONES": zones, "TITLE": TITLE, "EVENT_DATE": "2024-05-09"}
    feedback, totals = ResultsFeedback(), str(folder / "totals.gpkg")
    processing.run("aftermath:summarize", counting | {"OUTPUT": totals}, feedback=feedback)
    return SimpleNamespace(
        damage=damage,
        totals=totals,
        situation=feedback.results["situation"],
        centres=centres,
        grades=grades,
    )


@pytest.fixture
def draw(processing, work, town, tmp_path, monkeypatch):
    monkeypatch.setattr(pages, "MAX_DPI", 60)

    def run(**changes):
        inputs = {"INPUT": work.damage, "ZONES": work.totals, "IMAGE": str(town.post)}
        parameters = inputs | {"OUTPUT": str(tmp_path / "map.pdf")} | changes
        return processing.run("aftermath:map", parameters)["OUTPUT"]

    return run


def test_each_page_is_georeferenced_and_has_the_totals_of_summarize(draw, work, town, tmp_path):
    before = set(town.post.parent.iterdir())
    path = draw(PRE=str(town.pre), ZONE_PAGES="yes", PRE_DATE="2 Jan 2024")
    assert set(town.post.parent.iterdir()) == before
    assert [each.name for each in tmp_path.iterdir()] == ["map.pdf"]
    assert len(gdal.Open(path).GetSubDatasets()) == 3  # no page for the zone without buildings

    texts = [text_of(path, page) for page in (1, 2, 3)]
    for words in (
        TITLE,
        NOT_VALIDATED,
        "2024-05-09",
        "Before, 2024-01-02",
        "Not analysed",
        *ZONE_NAMES[:2],
    ):
        assert words in texts[0]
    zones = {each["name"]: each for each in work.situation["zones"]}
    shown = [zones[re.search("Building damage: (.*?)(  |\n)", each)[1]] for each in texts[1:]]
    for text, figures in zip(texts, [work.situation["whole"], *shown]):
        for total in figures["classes"]:
            interval = re.escape(describe_interval(total))
            assert interval
            assert re.search(f"{total['label']} +{total['count']} +{interval}", text)

    colours = np.array([ImageColor.getrgb(each) for each in GRADE_COLOURS])
    for page in (1, 3):
        sheet = gdal.OpenEx(f"PDF:{page}:{path}", open_options=["DPI=50"])
        assert sheet.GetSpatialRef().GetAuthorityCode(None) == CRS.removeprefix("EPSG:")
        pixels, to_pixel = sheet.ReadAsArray(), gdal.InvGeoTransform(sheet.GetGeoTransform())
        xs = shapely.get_x(work.centres) - WEST
        is_east = page > 1 and shown[1]["name"] == ZONE_NAMES[1]
        right = []
        for row in np.flatnonzero(np.isfinite(work.grades) & ((xs > 210) == is_east)):
            x, y = gdal.ApplyGeoTransform(to_pixel, work.centres[row].x, work.centres[row].y)
            nearest = np.square(colours - pixels[:3, int(y), int(x)]).sum(axis=1).argmin()
            right.append(nearest == work.grades[row])
        assert np.mean(right) > 0.85  # names and the scale bar cover a few


def test_the_layout_is_edited_and_reused_as_a_template(draw, tmp_path, qgis_new_project):
    project = qgis_new_project
    draw(LAYERS=str(tmp_path / "layers.gpkg"))
    assert project.write(str(tmp_path / "work.qgz"))
    project.clear()
    assert project.read(str(tmp_path / "work.qgz"))
    layout = project.layoutManager().layoutByName("Damage map")
    assert len(layout.itemById("map").layers()) > 3
    assert all(each.isValid() for each in project.mapLayers().values())
    assert "Смерч" in layout.itemById("title").currentText()

    for name in ("locator", "after-2", "before-2", "after-3", "before-3"):
        layout.removeLayoutItem(layout.itemById(name))
    layout.itemById("caution").setText("Our office: [% @aftermath_title %]")
    layout.saveAsTemplate(str(tmp_path / "own.qpt"), QgsReadWriteContext())
    text = text_of(draw(TEMPLATE=str(tmp_path / "own.qpt"), TITLE="Flood & storm", ZONES=None))
    assert "Our office: Flood & storm" in text
    assert text.count("Flood & storm") == 2
    assert "6*7" not in text
    assert "Not checked" in text
    assert len(project.layoutManager().layouts()) == 1


def test_too_many_buildings_zones_or_bytes_are_cut_down(draw, work, monkeypatch):
    monkeypatch.setattr(buildings, "MAX_DRAWN", 40)
    monkeypatch.setattr(pages, "MAX_ZONE_PAGES", 1)
    monkeypatch.setattr(pages, "MAX_DPI", 130)  # the PDF would have 900,000 bytes
    monkeypatch.setattr(pdf, "MAX_BYTES", 600_000)
    path = draw(ZONE_PAGES="yes")
    assert len(gdal.Open(path).GetSubDatasets()) == 2
    assert gdal.VSIStatL(path).size < 600_000
    monkeypatch.setattr(pages, "MAX_DPI", 40)
    monkeypatch.setattr(pdf, "MAX_BYTES", 1000)
    assert not gdal.Open(draw(ZONE_PAGES="yes")).GetSubDatasets()  # the overview alone
    assert "1 in 4 buildings is drawn" in text_of(path)
    assert re.search(f"Assessed +{work.situation['whole']['assessed']}", text_of(path))


def test_mistakes_are_named_and_leave_the_earlier_map(draw, work, town, tmp_path):
    changed = shutil.copy(work.damage, tmp_path)
    gdal.OpenEx(changed, gdal.OF_UPDATE).ExecuteSQL("DELETE FROM damage WHERE damage = 3")
    elsewhere = str(tmp_path / "elsewhere.tif")
    gdal.Translate(elsewhere, str(town.post), outputBounds=[4e5, 3e6, 4e5 + 420, 3e6 - 280])
    (tmp_path / "empty.qpt").write_text("<Layout/>")
    (tmp_path / "map.pdf").write_text("yesterday's")
    for changes, message in (
        ({"INPUT": changed}, "not those of INPUT"),
        ({"INPUT": str(town.footprints)}, "no field 'damage'"),
        ({"IMAGE": elsewhere}, "IMAGE shows nothing"),
        ({"IMAGE": work.damage}, "IMAGE: .* cannot be drawn"),
        ({"TEMPLATE": str(tmp_path / "empty.qpt")}, "no layout template"),
        ({"LAYERS": work.damage}, "exists already"),
        ({"OUTPUT": str(tmp_path / "map.png")}, r"\.pdf"),
    ):
        with pytest.raises(QgsProcessingException, match=message):
            draw(**changes)
    assert (tmp_path / "map.pdf").read_text() == "yesterday's"
