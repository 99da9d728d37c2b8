import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest
import rasterio
from qgis.core import (
    QgsApplication,
    QgsAuthMethodConfig,
    QgsCoordinateTransformContext,
    QgsDataSourceUri,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsRasterLayer,
    QgsVectorLayer,
)

from aftermath.algorithms.fetching import LayerCopier
from aftermath.algorithms.tile_requests import TileRequests
from aftermath.spec.errors import UserError
from aftermath.tools.town import NORTH, WEST

KINDS = {
    "xyz": ("{z}/{x}/{y}.png", {"type": "xyz", "zmax": "19"}),
    "wms": ("wms", {"crs": "EPSG:3857", "format": "image/png", "layers": "post", "styles": ""}),
}
KINDS["wmts"] = ("WMTSCapabilities.xml", {**KINDS["wms"][1], "tileMatrixSet": "web"})


@pytest.fixture(scope="module")
def stored_password():
    manager, stored = QgsApplication.authManager(), QgsAuthMethodConfig("Basic")
    assert manager.setMasterPassword("master", True)
    stored.setName("imagery")
    stored.setConfigMap({"username": "me", "password": "s3cret"})
    assert manager.storeAuthenticationConfig(stored)[0]
    yield stored.id()
    manager.removeAuthenticationConfig(stored.id())


@pytest.fixture
def service(town, tiles, tmp_path):
    """Opens the image as a layer of one of KINDS. `service.log` lists the requests."""
    # In a process of its own: QGIS keeps Python's lock while it waits for some replies.
    command = [sys.executable, Path(__file__).with_name("map_server.py"), town.post, "me:s3cret"]

    def open_layer(kind, stored_password=None, mood="", password="s3cret"):
        (path, settings), uri = KINDS[kind], QgsDataSourceUri()
        for key, value in {**settings, "url": f"http://127.0.0.1:{port}/{mood}{path}"}.items():
            uri.setParam(key, value)
        if stored_password:
            uri.setAuthConfigId(stored_password)
        else:
            uri.setUsername("me")
            uri.setPassword(password)
        return QgsRasterLayer(bytes(uri.encodedUri()).decode(), "Tiles", "wms")

    open_layer.log = tmp_path / "requests.log"
    with (
        open_layer.log.open("w") as requests,
        subprocess.Popen(command, cwd=tiles, stdout=subprocess.PIPE, stderr=requests) as server,
    ):
        port = int(server.stdout.readline())
        yield open_layer
        server.kill()


@pytest.fixture
def fetch(town, tmp_path):
    """Copies a layer around the town's houses. Returns whether each is shown, and the log."""
    houses = QgsVectorLayer(str(town.footprints))

    def copy(layer, **options):
        copier, feedback = (
            LayerCopier(layer, QgsCoordinateTransformContext()),
            QgsProcessingFeedback(),
        )
        boxes = copier.around(houses.getFeatures(), houses.crs())
        # On a thread of its own, as Processing and the panel run it.
        with ThreadPoolExecutor(1) as thread:
            copying = thread.submit(copier.copy, boxes, tmp_path, feedback, **options)
            while not wait([copying], 0.01).done:
                QgsApplication.processEvents()
        with rasterio.open(copying.result()) as raster:
            centres = [(each.center().x(), each.center().y()) for each in boxes]
            return [bool(each[3]) for each in raster.sample(centres)], feedback.textLog()

    return copy


@pytest.mark.parametrize("kind", ["wms", "wmts"])
def test_a_service_gives_the_files_grades(assess, service, kind):
    feedback = QgsProcessingFeedback()
    result = assess(feedback, POST=service(kind))
    pairs = list(zip(result.getFeatures(), assess().getFeatures()))
    graded = [(tiled, plain) for tiled, plain in pairs if plain["dmg_status"] == "ok"]
    assert {tiled["dmg_status"] for tiled, _ in graded} == {"ok"}
    assert sum(tiled["damage"] == plain["damage"] for tiled, plain in graded) > 0.7 * len(graded)
    assert ("with HTTP 404" in feedback.textLog()) == (kind == "wmts")
    assert "s3cret" not in feedback.textLog() + result.metadata().abstract()


def test_a_busy_server_is_asked_again_when_it_says(fetch, service):
    shown, log = fetch(service("xyz", mood="busy/"))
    assert sum(shown) > 0.9 * len(shown)
    assert "429" not in log
    assert 0 < service.log.read_text().count('" 429 ') < 30


def test_a_missing_zoom_level_gives_way_to_the_next_and_is_reported(fetch, service):
    shown, log = fetch(service("xyz", mood="upto17/"))
    assert sum(shown) > 0.9 * len(shown)
    assert re.search(
        r"did not come: \d+ with HTTP 404\. \d+% of 'Tiles' was taken from a coarser", log
    )


def test_a_model_for_finer_pixels_gets_a_higher_zoom_level(fetch, service):
    fetch(service("xyz"), model="earthquake-aerial")
    assert "GET /19/" in service.log.read_text()


def test_a_server_that_gives_nothing_is_named_with_its_status(fetch, service, monkeypatch):
    with pytest.raises(UserError, match="next 60 minutes"):
        fetch(service("xyz", mood="quota/"))
    with pytest.raises(UserError, match=r"no imagery here: \d+ with HTTP 403"):
        fetch(service("xyz", password="wrong"))
    monkeypatch.setattr(TileRequests, "_wait", lambda *_: None)
    with pytest.raises(UserError, match=r"stopped giving tiles: \d+ with HTTP 500"):
        fetch(service("xyz", mood="down/"))


def test_many_tiles_are_refused_before_the_first_is_fetched(assess, service):
    with pytest.raises(QgsProcessingException, match=r"set MAX_TILES to \d+"):
        assess(POST=service("xyz"), MAX_TILES=5)
    assert "GET" not in service.log.read_text()


def test_only_the_tiles_around_the_footprints_are_fetched(assess, service, town, stored_password):
    one = QgsVectorLayer(str(town.footprints))
    one.setSubsetString("fid = 1")
    result = assess(POST=service("xyz", stored_password), FOOTPRINTS=one)
    assert next(result.getFeatures())["dmg_status"] == "ok"
    paths = {line.split()[6] for line in service.log.read_text().splitlines() if "GET" in line}
    assert 0 < sum(each.startswith("/18/") for each in paths) <= 4
    assert len(paths) <= 6  # the rest fill in for the tiles that are missing


def test_only_the_tiles_of_the_area_are_fetched(assess, processing, service, tmp_path):
    def fetched():
        return len(set(re.findall(r"GET (/18/\S+)", service.log.read_text())))

    extent = f"{WEST},{WEST + 70},{NORTH - 70},{NORTH} [EPSG:32616]"
    assert 0 < assess(POST=service("xyz"), AREA=extent).featureCount() < 10
    assert 0 < fetched() <= 6
    area = processing.run("native:extenttolayer", {"INPUT": extent, "OUTPUT": "memory:"})["OUTPUT"]
    for given in (extent, area):
        parameters = {"IMAGE": service("xyz"), "AREA": given, "OUTPUT": str(tmp_path / "heat.tif")}
        processing.run("aftermath:heatmap", parameters)
        with rasterio.open(tmp_path / "heat.tif") as heat:
            assert heat.read(1, masked=True).count() == pytest.approx(70 * 70, rel=0.1)


def test_footprints_that_qgis_does_not_read_cannot_say_what_to_fetch(assess, service, tmp_path):
    (table := tmp_path / "houses.csv").write_text("lon,lat\n-87,30\n")
    with pytest.raises(QgsProcessingException, match="must know where the buildings are"):
        assess(POST=service("xyz"), FOOTPRINTS=str(table))


def test_a_failed_tile_is_filled_even_if_its_status_cannot_be_learned(service, town, tmp_path):
    """A script in a task is not on the main thread, which alone hears of failed requests."""
    layer, feedback = service("xyz"), QgsProcessingFeedback()
    houses = QgsVectorLayer(str(town.footprints))
    houses.setSubsetString("fid = 1")
    features = list(houses.getFeatures())

    def copy():
        copier = LayerCopier(layer, QgsCoordinateTransformContext())
        copier.copy(copier.around(features, houses.crs()), tmp_path, feedback)

    with ThreadPoolExecutor(1) as thread:
        thread.submit(copy).result()
    assert "is missing" in feedback.textLog() or "coarser" in feedback.textLog()
