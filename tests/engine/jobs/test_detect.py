from dataclasses import replace

import pyogrio
import pytest
import shapely

from aftermath.engine.evaluation.buildings import detection_scores, overlap_counts
from aftermath.engine.inference import sliding_window
from aftermath.models.checkpoint import load_building_model
from aftermath.models.settings import CropRule
from aftermath.spec.errors import UserError
from aftermath.tools.town import NORTH, WEST


@pytest.fixture
def detect(job, town, tmp_path):
    def run(**changes):
        job("detect", **{"IMAGE": town.pre, "OUTPUT": tmp_path / "found.gpkg", **changes})
        table = pyogrio.read_arrow(tmp_path / "found.gpkg", 0)[1].to_pydict()
        return shapely.from_wkb(table["geom"]), table["score"]

    return run


def test_the_houses_are_found_and_blocks_leave_no_seam(detect, outlines, monkeypatch):
    shapes, scores = detect()
    assert detection_scores(overlap_counts(shapes, outlines))["f1_by_building"] > 0.8
    assert 0.6 <= min(scores) < max(scores) <= 1
    monkeypatch.setattr(sliding_window, "_STEPS_PER_BLOCK", 2)
    assert detection_scores(overlap_counts(detect()[0], shapes))["f1_by_building"] > 0.98


def test_an_area_is_polygons_or_an_extent(detect, write_layer):
    area = shapely.box(WEST, NORTH - 150, WEST + 200, NORTH)
    shapes = detect(AREA=write_layer("area.gpkg", [area]))[0]
    assert len(shapes) > 5
    assert shapely.intersects(area, shapes).all()
    extent = f"{WEST},{WEST + 200},{NORTH - 150},{NORTH} [EPSG:32616]"
    assert len(detect(AREA=extent)[0]) == len(shapes)
    with pytest.raises(UserError, match="lies outside the image"):
        detect(AREA="10,11,50,51")
    with pytest.raises(UserError, match="add the CRS"):
        detect(AREA=extent.partition(" ")[0])


def test_assess_detects_buildings_only_on_a_pre_event_image(assess, clean, tmp_path):
    found = assess(FOOTPRINTS=None)
    assert found["damage"].count(3) == pytest.approx(clean["damage"].count(3), rel=0.3)
    about = pyogrio.read_info(tmp_path / "damage.gpkg", 0)["layer_metadata"]["DESCRIPTION"]
    assert "Footprints: detected on the pre-event image" in about
    extent = f"{WEST},{WEST + 200},{NORTH - 150},{NORTH} [EPSG:32616]"
    assert 5 < len(assess(FOOTPRINTS=None, AREA=extent)["damage"]) < len(found["damage"]) / 2
    with pytest.raises(UserError, match="Destroyed buildings cannot be found"):
        assess(FOOTPRINTS=None, PRE=None)


def test_her_own_outlines_teach_the_model(job, town, outlines, write_layer, tmp_path):
    """These outlines are much smaller than the roofs, so the model must learn them anew."""
    start, adapted = tmp_path / "start.safetensors", tmp_path / "adapted.safetensors"
    replace(load_building_model("buildings"), crop_rule=CropRule(64, 0, 0, 32)).save(start)
    own = write_layer("own.gpkg", shapely.buffer(outlines[::3], -1.5, join_style="mitre"))
    results = job("adapt", MODEL=start, POST=town.pre, FOOTPRINTS=own, EPOCHS=6, OUTPUT=adapted)
    assert results["f1_by_area_after"] > results["f1_by_area_before"] + 0.02
    report = tmp_path / "report.html"
    measured = job("evaluate", MODEL=start, POST=town.pre, LABELS=own, REPORT=report)
    assert measured["precision_by_area"] < measured["recall_by_area"]
    assert all(each in report.read_text() for each in ("By building", "most mistakes"))
