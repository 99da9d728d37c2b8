"""Jobs on images at a web address: what they say and download, and what then works offline."""

import base64
import io
import re

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
from PIL import Image

from aftermath.engine.jobs import run_job, views
from aftermath.engine.review.pictures import OpenImages
from aftermath.engine.runtime import web
from aftermath.engine.runtime.progress import Progress
from aftermath.spec.errors import UserError
from aftermath.tools.file_server import Fault, FileServer
from aftermath.tools.town import NORTH, WEST

CORNER = f"{WEST},{WEST + 60},{NORTH - 60},{NORTH} [EPSG:32616]"


@pytest.fixture(scope="module")
def cogs(town, tmp_path_factory):
    """The town in the corner of images that are six times as large."""
    folder = tmp_path_factory.mktemp("cogs")
    for name in ("pre", "post"):
        with rasterio.open(getattr(town, name)) as image:
            pixels = np.tile(image.read(), (1, 3, 2))
            place = {"crs": image.crs, "transform": image.transform, "dtype": "uint8"}
        shape = dict(zip(("count", "height", "width"), pixels.shape))
        options = {"blocksize": 256, "compress": "deflate", "level": 1, "resampling": "average"}
        with rasterio.open(folder / f"{name}.tif", "w", "COG", **place, **shape, **options) as cog:
            cog.write(pixels)
    return folder


@pytest.fixture
def server(cogs, monkeypatch):
    monkeypatch.setattr(web, "FIRST_WAIT_S", 0.001)
    with FileServer(cogs) as running:
        running.images = {name.upper(): f"{running.url}/{name}.tif" for name in ("pre", "post")}
        yield running


def test_assess_announces_resumes_and_then_works_offline(assess, job, server, town, cogs, cache):
    estimate = job("estimate", **server.images, FOOTPRINTS=town.footprints)["missing_bytes"]
    assert server.sent_bytes < 1e6 < estimate  # the headers, and the coarsest overviews
    server.faults += [Fault()] * 6 + [Fault(429), Fault(cut_after=20_000), Fault(403)]
    with pytest.raises(UserError, match="HTTP 403"):
        assess(**server.images)
    assert f"About {estimate / 1e6:.1f} MB of imagery will be downloaded." in job.log
    # How many of the parallel requests the break drops is chance, so the count starts here.
    left = job("estimate", **server.images, FOOTPRINTS=town.footprints)["missing_bytes"]
    before = server.sent_bytes
    found = assess(**server.images)
    assert found["damage"] == assess(PRE=cogs / "pre.tif", POST=cogs / "post.tif")["damage"]
    assert estimate < server.sent_bytes < before + left + 0.5 * estimate
    assert server.sent_bytes - before < 0.4 * sum(each.stat().st_size for each in cogs.iterdir())
    server.is_down = True
    for journal in cache.glob("journals/*/records"):
        journal.unlink()
    assert assess(**server.images) == found
    assert job("estimate", **server.images, FOOTPRINTS=town.footprints)["missing_bytes"] == 0


def test_pictures_and_the_clip_show_offline_what_was_assessed(
    assess, job, server, cogs, tmp_path, monkeypatch
):
    def pictures():
        monkeypatch.setattr(views, "_images", OpenImages())
        framing = {"IDS": [1], "MIN_WIDTH": 300, "CONTEXT": 2, "MAX_SIZE": 1200}
        layer = f"{tmp_path / 'damage.gpkg'}|layername=damage"
        (view,) = run_job("views", {"INPUT": layer, **server.images, **framing}, Progress()).views
        picture = Image.open(io.BytesIO(base64.b64decode(view["post"].partition(",")[2])))
        return np.array(picture, int), view["has_gaps"]

    assess(**server.images, AREA=CORNER)
    server.is_down = True
    offline, has_gaps = pictures()
    job("clip", IMAGE=server.images["POST"], OUTPUT=tmp_path / "clip.tif")
    server.is_down = False
    online, still_has_gaps = pictures()
    assert (has_gaps, still_has_gaps) == (True, False)
    assert np.array_equal(offline[560:640, 560:640], online[560:640, 560:640])
    assert 0 < np.abs(offline - online)[1000:, 1000:].mean() < 15
    with rasterio.open(tmp_path / "clip.tif") as clip, rasterio.open(cogs / "post.tif") as image:
        assert (clip.bounds, clip.shape) == (image.bounds, image.shape)
        errors = np.abs(clip.read().astype(int) - image.read())
    assert errors[:, :200, :200].mean() < errors[:, 1200:1400, 900:1100].mean() < 15


def test_a_heatmap_and_a_preview_download_only_their_area(job, server, cogs, tmp_path):
    post, whole = server.images["POST"], (cogs / "post.tif").stat().st_size
    job("clip", IMAGE=post, MAX_SIZE=256, OUTPUT=tmp_path / "preview.jpg")
    assert Image.open(tmp_path / "preview.jpg").size == (210, 210)
    beside = f"{WEST - 840},{WEST + 840},{NORTH - 840},{NORTH} [EPSG:32616]"
    job("clip", IMAGE=post, AREA=beside, MAX_SIZE=256, OUTPUT=tmp_path / "half.jpg")
    assert (np.array(Image.open(tmp_path / "half.jpg")).max(2) > 20).mean() == pytest.approx(
        0.5, abs=0.03
    )
    assert server.sent_bytes < 0.1 * whole
    estimate = job("estimate", POST=post, AREA=CORNER, MODEL="overhead-anomaly")["missing_bytes"]
    before = server.sent_bytes
    job("heatmap", IMAGE=post, AREA=CORNER, OUTPUT=tmp_path / "heat.tif")
    assert any(re.match(r"About [\d.]+ MB of imagery", line) for line in job.log)
    assert server.sent_bytes - before == pytest.approx(estimate, rel=0.3)
    assert server.sent_bytes < 0.2 * whole


def test_a_layer_of_scenes_is_an_image(job, server, town, write_layer, tmp_path):
    def assess(**changes):
        rows = {
            "url": [server.images["PRE"], server.images["POST"], f"{server.url}/cloudy.tif"],
            "phase": ["pre", "post", "post"],
            "proposed": [1, 1, 0],
            "acquisition": ["a", "b", "c"],
            "acquired": ["2020-01-02T10:00:00Z", "2023-02-07T08:00:00Z", "2023-02-08T08:00:00Z"],
            "credit": ["Ann", "Bo", "Cy"],
        }
        columns = {
            name: np.array(each, object if name != "proposed" else int)
            for name, each in (rows | changes).items()
        }
        scenes = write_layer("scenes.gpkg", [shapely.box(0, 0, 1, 1)] * 3, **columns)
        inputs = {"PRE": scenes, "POST": scenes, "FOOTPRINTS": town.footprints, "AREA": CORNER}
        return job("assess", **inputs, OUTPUT=tmp_path / "damage.gpkg")["provenance"]

    about = assess()
    assert (about["Pre-event date"], about["Post-event date"]) == ("2020-01-02", "2023-02-07")
    assert about["Imagery credit"] == "Bo; Ann"
    with pytest.raises(UserError, match="does not say which scene from after the event"):
        assess(proposed=[1, 0, 0])
    with pytest.raises(UserError, match="something other than HTTP addresses"):
        assess(url=[server.images["PRE"], str(town.post), ""])
