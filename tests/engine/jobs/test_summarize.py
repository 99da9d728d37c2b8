"""Checks and totals, on damage layers that are written here with the fields of release 0.2.0."""

import subprocess
import sys

import numpy as np
import pyogrio
import pytest
import shapely

from aftermath.engine.crops.fingerprints import FINGERPRINT_PX, fingerprints_of, image_ids
from aftermath.spec.fields import UNCONFIRMED
from aftermath.spec.grades import GRADES
from aftermath.spec.reviews import Review, ReviewFile

# Ten rows of twenty houses. The model saw no damage, but the five northern rows are destroyed.
ROW, COLUMN = np.divmod(np.arange(200), 20)
LON, LAT = 10 + COLUMN * 4e-4, 45 + ROW * 4e-4
HOUSES = shapely.box(LON - 1e-4, LAT - 1e-4, LON + 1e-4, LAT + 1e-4)
TRUTH = np.where(ROW < 5, 0, 3)
WHOLE, SOUTH = np.ones(200, bool), ROW < 5


class Desk:
    """A damage layer with a review file."""

    def __init__(self, job, folder):
        folder.mkdir()
        self.job, self.folder, self.file = job, folder, ReviewFile(folder / "reviews.gpkg")
        self.file.create()
        self.inputs = {"INPUT": f"{folder}/damage.gpkg|layername=damage", "REVIEWS": self.file.path}
        self.assess()

    def assess(self, seen=WHOLE, shapes=HOUSES, **more):
        none = np.where(seen, 0.0, np.nan)
        fields = {
            "damage": none,
            "dmg_model": none,
            "dmg_review": none * np.nan,
            "dmg_status": np.where(seen, "ok", "obscured").astype(object),
            "dmg_image": np.where(seen, "post.tif", None),
        } | more
        path, options = (
            self.folder / "damage.gpkg",
            {"geometry_type": "Polygon", "crs": "EPSG:4326"},
        )
        pyogrio.raw.write(path, shapely.to_wkb(shapes), [*fields.values()], [*fields], **options)

    def queue(self):
        found = self.job("check", **self.inputs)
        return list(zip(np.subtract(found["ids"], 1).tolist(), found["samples"], found["units"]))

    def check(self, turns, truth=TRUTH, ids=(None,) * 200):
        self.file.add(
            Review(
                LON[row], LAT[row], GRADES[truth[row]], "check", "Ana", sample, unit, image=ids[row]
            )
            for row, sample, unit in turns
        )

    def review(self, rows, verdict, queue="map"):
        self.file.add(Review(LON[row], LAT[row], verdict, queue, "Ana") for row in rows)

    def summarize(self, **more):
        found = self.job("summarize", OUTPUT=self.folder / "zones.gpkg", **self.inputs | more)
        return found | {"zones": pyogrio.read_arrow(found["OUTPUT"], 0)[1].to_pydict()}


@pytest.fixture
def desk(job, tmp_path):
    return Desk(job, tmp_path / "ana")


def test_hexagons_count_each_building_once_and_say_unverified(desk, tmp_path):
    desk.assess(np.r_[ROW < 9, [True] * 3], np.r_[HOUSES, HOUSES[:3]])
    desk.review([0], "destroyed")
    desk.review([1], "no-building")
    outputs = {"EXPORT": tmp_path / "fema.gpkg", "REPORT": tmp_path / "report.html"}
    found = desk.summarize(**outputs, VOCABULARY="fema")
    zones = found["zones"]
    assert [sum(zones[each]) for each in ("n_none", "n_destroy", "n_unseen")] == [178, 1, 20]
    assert (found["graded"], found["ungraded"]) == ([178, 0, 0, 1], {"obscured": 20})
    assert (found["verified"], set(zones["verified"]), set(zones["e_none"])) == (False, {0}, {None})
    assert all(each in outputs["REPORT"].read_text() for each in ("Not checked", "3 that repeat"))
    exported = pyogrio.read_arrow(outputs["EXPORT"], 0)[1]["dmg_class"].to_pylist()
    assert exported[:3] + exported[-1:] == ["Destroyed", None, "No Damage", None]


def test_a_footprint_without_a_building_is_unseen_until_a_person_confirms_it(desk):
    status = np.where(ROW < 9, "ok", "no-building").astype(object)
    desk.assess(ROW < 9, dmg_status=status, dmg_doubt=np.where(ROW < 9, None, UNCONFIRMED))
    desk.review([198, 199], "no-building")
    found = desk.summarize()
    assert (sum(found["zones"]["n_unseen"]), found["not_buildings"]) == (18, 2)
    assert "18 buildings (where no building was seen" in found["situation"]["cautions"][0]


def test_checks_correct_her_zones_and_a_zone_under_cloud_has_nulls(desk, write_layer, tmp_path):
    desk.assess(ROW < 9)
    desk.check(desk.queue()[:60])
    edges = 45 + np.array([-0.5, 4.5, 8.5, 9.5]) * 4e-4
    bands, names = shapely.box(9, edges[:-1], 11, edges[1:]), ["South", "<script>", "Cloud"]
    wards = write_layer("wards.geojson", bands, "EPSG:4326", name=names)
    found = desk.summarize(ZONES=wards, REPORT=tmp_path / "report.html")
    zones, page = found["zones"], (tmp_path / "report.html").read_text()

    estimate, low, high = found["intervals"][3]
    assert 60 < low <= 80 <= high < 100
    assert (zones["name"], zones["verified"]) == (names, [1, 1, 0])
    assert sum(zones["e_destroy"][:2]) == pytest.approx(estimate, abs=0.2)
    assert (zones["lo_destroy"][0], zones["hi_destroy"][1]) == (0, 80)
    assert {zones[each][2] for each in zones if each[:2] in ("s_", "e_", "lo", "hi")} == {None}
    assert 0 < found["more_checks_to_halve"] < 120
    assert "&lt;script&gt;" in page
    assert "Checked on imagery" in page


def test_a_sample_that_lacks_newly_graded_buildings_is_extended(desk):
    desk.assess(SOUTH)
    desk.check(desk.queue()[:30])
    desk.assess()
    stale = desk.summarize()
    assert (stale["verified"], stale["verification"]["unchecked"]) == (False, 100)
    assert "do not cover 100 buildings" in desk.job.log[-1]

    turns = desk.queue()[:30]
    assert not SOUTH[[row for row, *_ in turns]].any()
    desk.check(turns)
    estimate, low, high = desk.summarize()["intervals"][3]
    assert 80 < low < estimate == 100 < high < 120
    assert len(desk.file.samples()) == 2


def test_checks_of_the_unchanged_part_of_a_mosaic_do_not_vouch_for_the_rest(desk):
    shape = (2, 200, 3, FINGERPRINT_PX, FINGERPRINT_PX)
    before, after = np.random.default_rng(0).integers(1, 255, shape, np.uint8)
    after[SOUTH] = before[SOUTH]
    before, after = (
        np.array(image_ids(key, fingerprints_of(pixels, np.c_[LON, LAT])), object)
        for key, pixels in (("old:", before), ("new:", after))
    )
    desk.assess(dmg_img_id=before)
    turns = desk.queue()[:60]
    desk.check(turns, TRUTH * 0, before)
    desk.assess(dmg_img_id=after)
    assert not desk.summarize()["verified"]
    again = [each for each in turns if not SOUTH[each[0]]]
    assert f"image has changed at {len(again)} of" in desk.job.log[-1]

    assert desk.queue()[: len(again)] == again
    desk.check(again, TRUTH, after)
    assert desk.summarize()["intervals"][3][0] == 100


def test_a_sample_still_fits_a_part_of_the_layer_with_other_footprints(desk):
    desk.check(desk.queue()[:60])
    is_kept = ROW >= 3
    desk.assess(WHOLE[is_kept], shapely.transform(HOUSES[is_kept], lambda xy: xy + 3e-5))
    _, low, high = desk.summarize()["intervals"][3]
    assert 70 < low <= 100 <= high < 130
    desk.queue()
    assert len(desk.file.samples()) == 1


def test_nobody_is_asked_twice_and_only_blind_verdicts_are_checks(desk):
    surveyed = np.where(COLUMN == 0, TRUTH, np.nan)
    desk.assess(dmg_review=surveyed, dmg_known=surveyed)
    first = desk.queue()
    assert sorted(row for row, *_ in first) == np.flatnonzero(COLUMN).tolist()
    desk.review([row for row, *_ in first[:25]], "none", "sheet")
    desk.check(first[20:30])
    assert desk.queue() == first[30:]
    found = desk.summarize()["verification"]
    assert (found["verified"], found["checks"], found["known"]) == (False, 5, 40)


def test_a_team_with_separate_files_checks_one_sample(desk, job, tmp_path):
    other = Desk(job, tmp_path / "ben")
    desk.check(desk.queue()[0:30:2])
    other.check(other.queue()[1:50:2])
    desk.file.merge(other.file)
    found = desk.summarize()["verification"]
    assert (found["verified"], found["checks"], len(desk.file.samples())) == (True, 40, 1)


def test_these_jobs_start_without_torch():
    imports = "; ".join(
        f"import aftermath.engine.jobs.{n}" for n in ("summarize", "check", "match")
    )
    code = f"{imports}; import sys; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
