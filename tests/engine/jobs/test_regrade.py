"""Verdicts and labels teach, in the panel's job `regrade` and in `assess`."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pyogrio
import pytest
from pyproj import Transformer

from aftermath.engine.jobs import run_job
from aftermath.engine.runtime.progress import Progress
from aftermath.models.checkpoint import load_checkpoint
from aftermath.models.registry import build_network
from aftermath.spec.errors import UserError
from aftermath.spec.grades import GRADES
from aftermath.spec.reviews import Review, ReviewFile, review_context

MINOR = 1


@pytest.fixture(scope="module")
def assessed(town, tmp_path_factory):
    folder = tmp_path_factory.mktemp("assessed")
    paths = {"PRE": town.pre, "POST": town.post, "FOOTPRINTS": town.footprints}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AFTERMATH_CACHE", str(folder / "cache"))
        values = {name: str(path) for name, path in paths.items()}
        run_job("assess", values | {"OUTPUT": str(folder / "damage.gpkg")}, Progress())
    return folder


class Panel:
    """Does what the panel does with one damage layer."""

    def __init__(self, job, town, outlines, path):
        self.job, self.town, self.outlines, self.path = job, town, outlines, path
        self.file = ReviewFile(path.with_name("reviews.gpkg"))
        self.file.create()

    def columns(self):
        return pyogrio.read_arrow(self.path, 0)[1].to_pydict()

    def review(self, verdicts, queue="teach", **more):
        to_degrees, columns = Transformer.from_crs(32616, 4326, always_xy=True), self.columns()
        self.file.add(
            Review(
                *to_degrees.transform(*self.outlines[row].centroid.coords[0]),
                verdict,
                queue,
                "Ana",
                **review_context({name: each[row] for name, each in columns.items()}),
                **more,
            )
            for row, verdict in verdicts.items()
        )

    def regrade(self, **changes):
        images = {"PRE": self.town.pre, "POST": self.town.post}
        layer = f"{self.path}|layername={self.path.stem}"
        return self.job("regrade", INPUT=layer, REVIEWS=self.file.path, **images | changes)


@pytest.fixture
def panel(job, town, outlines, assessed, tmp_path, cache):
    shutil.copytree(assessed / "cache", cache)
    shutil.copy(assessed / "damage.gpkg", tmp_path)
    return Panel(job, town, outlines, tmp_path / "damage.gpkg")


@pytest.fixture
def lesson(clean):
    """The grades of a reviewer who calls every ruin minor, and three ruins that she left out."""
    ruins, intact = (np.flatnonzero(np.equal(clean["dmg_base"], n)).tolist() for n in (3, 0))
    left_out = ruins[1::3][:3]
    taught = [row for row in ruins if row not in left_out]
    return dict.fromkeys(taught, MINOR) | dict.fromkeys(intact[::2], 0), left_out


def verdicts_of(grades):
    return {row: GRADES[grade] for row, grade in grades.items()}


def test_verdicts_correct_similar_buildings_and_undoing_them_restores_the_layer(panel, lesson):
    (grades, left_out), before = lesson, panel.columns()
    unseen, unclear = before["dmg_status"].index("outside"), before["dmg_base"].index(2)
    panel.review(verdicts_of(grades) | {unseen: "major", unclear: "unclear"})
    results, after = panel.regrade(), panel.columns()

    assert results["labels_used"] == len(grades)
    assert [after["damage"][row] for row in (*left_out, unseen, unclear)] == [1, 1, 1, 2, None]
    assert after["dmg_base"] == before["dmg_model"]
    rest = [row for row, grade in enumerate(after["damage"]) if grade is not None]
    rest = [row for row in rest if after["dmg_review"][row] is None]
    assert results["changed"] == sum(after["damage"][n] != before["damage"][n] for n in rest)
    assert sorted(results["queue"]) == [row + 1 for row in rest]
    confidence = [after["confidence"][each - 1] for each in results["queue"]]
    assert np.mean(confidence[:10]) < np.mean(confidence[-10:]) - 0.1

    panel.file.remove(panel.file.reviews())
    assert panel.regrade()["changed"] == 0
    assert panel.columns() == before


def test_assess_learns_the_same_from_reviews_and_from_labels(
    panel, lesson, assess, job, outlines, write_layer, tmp_path
):
    grades, _ = lesson
    panel.review(verdicts_of(grades))
    panel.regrade()
    regraded = panel.columns()
    assert assess(REVIEWS=panel.file.path, OUTPUT=tmp_path / "again.gpkg") == regraded

    points = [outlines[row].centroid for row in grades]
    survey = write_layer("survey.gpkg", points, seen=list(verdicts_of(grades).values()))
    surveyed = assess(LABELS=survey, LABEL_FIELD="seen")
    assert surveyed["damage"] == regraded["damage"]
    assert surveyed["dmg_known"] == surveyed["dmg_review"] == regraded["dmg_review"]
    assert any(f"Cross-validation tested {len(grades)} labels" in line for line in job.log)

    # A verdict stands above the survey, which comes back when the verdict is undone.
    row = next(iter(grades))
    panel.file.remove(panel.file.reviews())
    panel.review({row: "major"})
    assert panel.regrade()["labels_used"] == len(grades)
    assert panel.columns()["damage"][row] == 2
    panel.file.remove(panel.file.reviews())
    panel.regrade()
    assert panel.columns() == surveyed


def test_accuracy_comes_from_checks_as_they_stood_before_they_taught(panel, job):
    panel.review({0: "minor"})
    assert panel.regrade()["accuracy"] is None
    checks = job("check", INPUT=f"{panel.path}|layername=damage", REVIEWS=panel.file.path)
    given = panel.columns()["dmg_model"]
    for key, sample, unit in list(zip(checks["ids"], checks["samples"], checks["units"]))[:12]:
        verdict = GRADES[(given[key - 1] + 1) % 4]
        panel.review({key - 1: verdict}, "check", sample=sample, unit=unit)
    results = panel.regrade()
    assert (results["accuracy"], results["labels_used"]) == ({"share": 0, "checks": 12}, 13)


def test_a_layer_from_two_images_is_refined_where_the_image_is_its_own(
    panel, assess, town, lesson, rewrite, tmp_path
):
    def other_day(pixels):
        changed = np.roll(pixels, 9, axis=1)[:, ::-1].copy()
        changed[:, :, 150:] = 0
        return changed

    first = rewrite(town.post, "first.tif", other_day)
    assess(POST=first, PRE=None, SKIP_CHECKS="footprints", OUTPUT=tmp_path / "first.gpkg")
    before = assess(FOOTPRINTS=tmp_path / "first.gpkg", BUILDINGS="unassessed")
    others = [row for row, image in enumerate(before["dmg_image"]) if image == "first.tif"]
    grades, left_out = lesson
    grades = {row: grade for row, grade in grades.items() if row not in others}
    panel.review(verdicts_of(grades) | {others[0]: "major", others[1]: "no-building"})
    results, after = panel.regrade(), panel.columns()

    assert results["labels_used"] == len(grades)
    assert "first.tif" in results["provenance"]["Earlier result"]
    assert str(len(grades)) in results["provenance"]["Refined"]
    assert not {row + 1 for row in others} & set(results["queue"])
    assert {after["damage"][row] for row in left_out if row not in others} == {MINOR}
    assert [after["damage"][row] for row in others[:2]] == [2, None]
    assert all(after["p_none"][row] == before["p_none"][row] for row in others)
    panel.file.remove(panel.file.reviews())
    assert "Refined" not in panel.regrade()["provenance"]
    assert [panel.columns()[n] == before[n] for n in ("damage", "dmg_label")] == [True, True]


def test_the_image_is_known_by_its_pixels_not_by_its_name(panel, town, rewrite):
    before = panel.columns()
    panel.regrade(POST=rewrite(town.post, "renamed.tif"))
    assert panel.columns() == before
    with pytest.raises(UserError, match=r"graded from post\.tif, and the chosen image"):
        panel.regrade(POST=rewrite(town.post, "post.tif", lambda n: n[:, ::-1].copy()), PRE=None)


def test_a_layer_of_release_0_2_0_gains_dmg_base(panel, lesson):
    with closing(sqlite3.connect(panel.path)) as database:
        for name in ("dmg_base", "dmg_img_id", "dmg_other", "dmg_known"):
            database.execute(f"ALTER TABLE damage DROP COLUMN {name}")
    before = panel.columns()
    panel.review(verdicts_of(lesson[0]))
    assert panel.regrade()["changed"] >= len(lesson[1])
    assert panel.columns()["dmg_base"] == before["dmg_model"]


def test_filling_gaps_keeps_a_verdict_that_overruled_a_label(
    panel, assess, town, outlines, write_layer, rewrite, tmp_path
):
    survey = write_layer("survey.gpkg", [outlines[0].centroid], seen=["minor"])
    panel.review({0: "major"})
    west = rewrite(town.post, "west.tif", lambda pixels: pixels[:, :, :700])
    first = {"LABELS": survey, "LABEL_FIELD": "seen", "REVIEWS": panel.file.path}
    assess(POST=west, **first, OUTPUT=tmp_path / "first.gpkg")
    filled = assess(FOOTPRINTS=tmp_path / "first.gpkg", BUILDINGS="unassessed")
    assert (filled["damage"][0], filled["dmg_known"][0]) == (2, MINOR)


def test_a_model_of_two_classes_learns_too(panel, assess, lesson, tmp_path):
    model = load_checkpoint("satellite")
    network = build_network(model.network.architecture, model.crop_rule.size_px, 2)
    weights = model.network.state_dict()
    network.load_state_dict(
        {k: n[[0, 3]] if k.startswith("head.") else n for k, n in weights.items()}
    )
    replace(model, network=network, classes=((0, 1), (2, 3))).save(tmp_path / "two.safetensors")
    (grades, left_out), before = lesson, assess(MODEL=tmp_path / "two.safetensors")
    panel.review(verdicts_of(grades))
    panel.regrade(MODEL=tmp_path / "two.safetensors")
    after = panel.columns()
    assert {before["damage"][row] for row in left_out} == {2}
    assert {after["damage"][row] for row in left_out} == {0}
    assert {after["dmg_label"][row] for row in left_out} == {"No damage or minor damage"}
