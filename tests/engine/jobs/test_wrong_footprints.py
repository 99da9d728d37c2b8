import numpy as np
import pyogrio
import pytest
import shapely
from pyproj import Transformer
from rasterio import features

from aftermath.engine.buildings import coverage
from aftermath.spec.checks import Check, Refusal
from aftermath.spec.errors import UserError
from aftermath.spec.provenance import read_provenance
from aftermath.spec.reviews import Review, ReviewFile
from aftermath.tools.town import NORTH, WEST


def recorded(path):
    return read_provenance(pyogrio.read_info(path, 0)["layer_metadata"]["DESCRIPTION"])


def wiped(rewrite, image, shapes, colour):
    """Returns a copy of an image in which plain ground covers these shapes."""

    def wipe(pixels):
        grid = (0.5, 0, WEST, 0, -0.5, NORTH)
        is_wiped = features.rasterize(shapes, pixels.shape[1:], transform=grid) > 0
        ground = np.random.default_rng(0).normal(colour, 4, (is_wiped.sum(), 3))
        pixels[:, is_wiped] = ground.T
        return pixels

    return rewrite(image, f"wiped-{image.name}", wipe)


def test_an_empty_footprint_is_unseen_until_it_is_confirmed(
    assess, job, town, outlines, rewrite, tmp_path
):
    gone, path = [3, 40, 71], tmp_path / "damage.gpkg"
    # Trees hide the greater part of two other houses.
    trees = shapely.buffer(shapely.points(shapely.bounds(outlines[[20, 50]])[:, :2]), 12)
    pre = wiped(rewrite, town.pre, [*shapely.buffer(outlines[gone], 5), *trees], (74, 92, 62))

    def unconfirmed():
        doubts = pyogrio.read_arrow(path, 0)[1]["dmg_doubt"].to_pylist()
        return [row for row, each in enumerate(doubts) if each == "unconfirmed"]

    def unseen():
        job("summarize", INPUT=path, OUTPUT=tmp_path / "zones.gpkg")
        return sum(pyogrio.read_arrow(tmp_path / "zones.gpkg", 0)[1]["n_unseen"].to_pylist())

    found = assess(PRE=pre)
    assert unconfirmed() == gone
    assert {(found["dmg_status"][n], found["damage"][n]) for n in gone} == {("no-building", None)}
    assert "Missing footprints" not in recorded(path)
    assert unseen() == found["damage"].count(None)

    reviews = ReviewFile(tmp_path / "reviews.gpkg")
    reviews.create()
    to_degrees = Transformer.from_crs(32616, 4326, always_xy=True).transform
    reviews.add(
        Review(*to_degrees(*outlines[row].centroid.coords[0]), verdict, "empty", "Ana")
        for row, verdict in zip(gone, ["no-building", "minor"])
    )
    regrade = {"INPUT": f"{path}|layername=damage", "REVIEWS": reviews.path, "POST": town.post}
    assert job("regrade", PRE=pre, **regrade)["tally"]["ungraded"]["unconfirmed"] == 1
    assert unseen() == found["damage"].count(None) - 2
    reviews.remove(reviews.reviews())
    job("regrade", PRE=pre, **regrade)
    assert unconfirmed() == gone


def test_no_footprint_is_called_empty_where_roofs_show_only_faintly(
    assess, town, outlines, rewrite, monkeypatch
):
    pre = wiped(rewrite, town.pre, shapely.buffer(outlines[[3, 40, 71]], 5), (74, 92, 62))
    monkeypatch.setattr(coverage, "_PLAIN_ROOF", 1.1)
    assert "no-building" not in assess(PRE=pre)["dmg_status"]


def test_missing_buildings_are_counted_and_can_be_added(
    assess, clean, job, outlines, write_layer, tmp_path
):
    is_mapped, path = np.arange(len(outlines)) % 3 > 0, tmp_path / "damage.gpkg"
    moved = shapely.transform(outlines, lambda xy: xy + np.array([12, -9]))
    some = write_layer("some.gpkg", moved[is_mapped], number=np.flatnonzero(is_mapped))
    assess(FOOTPRINTS=some)
    assert 25 < int(recorded(path)["Missing footprints"].strip("%")) < 42
    assert any("set ADD_DETECTED to yes" in line for line in job.log)

    found, given = assess(FOOTPRINTS=some, ADD_DETECTED="yes"), is_mapped.sum()
    added = shapely.centroid(shapely.from_wkb(found["geom"][given:]))
    assert recorded(path)["Added footprints"] == str(len(added))
    assert found["number"] == [*np.flatnonzero(is_mapped), *[None] * len(added)]
    assert [each is None for each in found["det_score"]] == [True] * given + [False] * len(added)
    assert shapely.intersects(shapely.union_all(moved[~is_mapped]), added).mean() > 0.9
    assert found["damage"].count(3) == pytest.approx(clean["damage"].count(3), rel=0.2)
    with pytest.raises(UserError, match="Set ADD_DETECTED to no, or give a pre-event image"):
        assess(FOOTPRINTS=some, ADD_DETECTED="yes", PRE=None)


def test_footprints_that_fit_nowhere_are_refused_but_not_a_few_nor_in_a_razed_town(
    assess, town, outlines, write_layer, rewrite
):
    corners = np.random.default_rng(0).uniform(
        (WEST, NORTH - 270), (WEST + 400, NORTH - 9), (40, 2)
    )
    others = shapely.box(*corners.T, *(corners + np.array([12, 9])).T)
    wrong = write_layer("wrong.gpkg", others)
    with pytest.raises(Refusal, match="do not fit the buildings") as refusal:
        assess(FOOTPRINTS=wrong)
    assert refusal.value.check is Check.FOOTPRINTS
    found = assess(FOOTPRINTS=wrong, SKIP_CHECKS="footprints")
    assert "no-building" not in found["dmg_status"]
    assert "footprints-misfit" in found["dmg_doubt"]
    assess(FOOTPRINTS=write_layer("few.gpkg", others[:5]))
    assess(
        PRE=None, POST=wiped(rewrite, town.post, shapely.buffer(outlines[8:], 4), (130, 120, 100))
    )
