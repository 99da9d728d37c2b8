from dataclasses import replace

import numpy as np
import pytest
import rasterio
from rasterio.vrt import WarpedVRT

from aftermath.engine.crops.windows import read_image_ids
from aftermath.engine.io.rasters.imagery import open_imagery
from aftermath.engine.io.rasters.source import RasterSource
from aftermath.engine.io.vectors.layers import read_layer
from aftermath.engine.review.matching import MatchedReviews
from aftermath.engine.runtime.progress import Progress
from aftermath.spec.errors import UserError
from aftermath.spec.image_keys import key_in
from aftermath.spec.reviews import Review, ReviewFile, review_context


@pytest.fixture(scope="module")
def lon_lat(town):
    return read_layer(str(town.footprints)).footprints().lon_lat


def ids_on(image, lon_lat):
    with open_imagery(RasterSource(str(image))) as imagery:
        return read_image_ids(imagery, lon_lat)


def given_on(ids, verdict="none"):
    return MatchedReviews(
        {row: [Review(0, 0, verdict, "map", "Ana", image=each)] for row, each in enumerate(ids)}
    )


def test_verdicts_count_on_every_form_of_their_image(town, clean, lon_lat, rewrite):
    with rasterio.open(town.post) as post, WarpedVRT(post, crs="EPSG:3857") as warped:
        pixels, grid = warped.read(), {"crs": warped.crs, "transform": warped.transform}
    forms = [
        rewrite(town.post, "renamed-2030-01-01.tif", compress="jpeg", jpeg_quality=50),
        rewrite(town.post, "clipped.tif", lambda each: each[:, :300, :400]),
        rewrite(town.post, "16-bit.tif", lambda each: each.astype(np.uint16) * 7),
        rewrite(town.post, "mercator.tif", lambda _: pixels, **grid),
    ]
    verdicts = given_on(clean["dmg_img_id"])
    for form in forms:
        assert not verdicts.on_images(ids_on(form, lon_lat)).set_aside, form.name
    other_footprints = ids_on(town.post, lon_lat + np.array([3e-5, -2e-5]))
    assert not verdicts.on_images(other_footprints).set_aside


def test_cant_tell_under_cloud_does_not_hold_where_the_cloud_has_gone(
    town, lon_lat, clean, rewrite
):
    def cloud(pixels):
        pixels[:, :, :200] = 240
        return pixels

    cloudy = ids_on(rewrite(town.post, "cloudy.tif", cloud), lon_lat)
    found = given_on(cloudy, "unclear").on_images(clean["dmg_img_id"])
    west, _, east = np.array_split(lon_lat[:, 0].argsort(), [10, len(lon_lat) // 2])
    assert set(west) <= set(found.set_aside)
    assert set(east) <= set(found.reviews)


def test_in_doubt_a_job_stops_until_she_decides(town, clean, lon_lat, rewrite):
    with rasterio.open(town.post) as post:
        moved = post.transform @ rasterio.Affine.translation(2.5, 0)
    nudged = ids_on(rewrite(town.post, "nudged.tif", transform=moved), lon_lat)
    verdicts = given_on(clean["dmg_img_id"])
    for ids in (nudged, [None] * len(nudged)):  # a layer of release 0.2.0 has none
        with pytest.raises(UserError, match="set CARRY_OVER to yes"):
            verdicts.on_images(ids, "auto", Progress())
        assert verdicts.on_images(ids).other_images[0]["in_doubt"]
        assert not verdicts.on_images(ids, "no", Progress()).reviews
        assert not verdicts.on_images(ids, "yes", Progress()).set_aside
        answered = replace(
            verdicts, carried={(key_in(clean["dmg_img_id"][0]), key_in(ids[0])): True}
        )
        assert not answered.on_images(ids, "auto", Progress()).set_aside


def test_verdicts_on_an_earlier_image_are_shown_but_count_only_if_carried_over(
    job, assess, town, clean, lon_lat, tmp_path
):
    file = ReviewFile(tmp_path / "reviews.gpkg")
    file.create()
    earlier = assess(POST=town.pre, PRE=None)
    files = {"INPUT": f"{tmp_path}/damage.gpkg|layername=damage", "REVIEWS": file.path}
    queue = job("check", **files)
    rows = [each - 1 for each in queue["ids"][:40]]
    for row, sample, unit in zip(rows, queue["samples"], queue["units"]):
        context = review_context({name: values[row] for name, values in earlier.items()})
        file.add([Review(*lon_lat[row], "none", "check", "Ana", sample, unit, **context)])

    later = assess(REVIEWS=file.path)
    assert "40 of the verdicts were given on another image (pre.tif, 2024-03-02)" in job.log[-1]
    assert later["damage"] == clean["damage"]
    assert {(later["dmg_other"][row], later["dmg_review"][row]) for row in rows} == {("none", None)}
    assert job("check", **files)["ids"][0] - 1 in rows
    zones = {"OUTPUT": tmp_path / "zones.gpkg"}
    assert not job("summarize", **files, **zones)["verified"]
    assert job("summarize", **files, **zones, CARRY_OVER=True)["verified"]
    adapting = {"POST": town.post, "FOOTPRINTS": town.footprints, "REVIEWS": file.path}
    with pytest.raises(UserError):
        job("adapt", **adapting, OUTPUT=tmp_path / "model.safetensors")
    assert any("another image" in each for each in job.log[-2:])

    (other,) = job("match", **files)["other_images"]
    assert (other["verdicts"], other["decided"]) == (40, False)
    file.carry_over(other["image"], other["to_image"], True)
    assert {(n - 1, counts) for _, n, counts in job("match", **files)["matches"]} == {
        (row, True) for row in rows
    }
    assert {assess(REVIEWS=file.path)["dmg_review"][row] for row in rows[:1]} == {0}
