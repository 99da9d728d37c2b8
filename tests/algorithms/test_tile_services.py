import subprocess
import sys
from pathlib import Path

import pytest
from qgis.core import (
    QgsApplication,
    QgsAuthMethodConfig,
    QgsDataSourceUri,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsRasterLayer,
    QgsVectorLayer,
)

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

    def open_layer(kind, stored_password=None):
        (path, settings), uri = KINDS[kind], QgsDataSourceUri()
        for key, value in {**settings, "url": f"http://127.0.0.1:{port}/{path}"}.items():
            uri.setParam(key, value)
        if stored_password:
            uri.setAuthConfigId(stored_password)
        else:
            uri.setUsername("me")
            uri.setPassword("s3cret")
        return QgsRasterLayer(bytes(uri.encodedUri()).decode(), "Tiles", "wms")

    open_layer.log = tmp_path / "requests.log"
    with (
        open_layer.log.open("w") as requests,
        subprocess.Popen(command, cwd=tiles, stdout=subprocess.PIPE, stderr=requests) as server,
    ):
        port = int(server.stdout.readline())
        yield open_layer
        server.kill()


@pytest.mark.parametrize("kind", KINDS)
def test_a_service_gives_the_files_grades_and_a_failed_tile_no_data(assess, service, kind):
    feedback = QgsProcessingFeedback()
    result = assess(feedback, POST=service(kind))
    pairs = list(zip(result.getFeatures(), assess().getFeatures()))
    graded = [
        tiled["damage"] == plain["damage"] for tiled, plain in pairs if tiled["dmg_status"] == "ok"
    ]
    lost = [
        tiled["dmg_status"] for tiled, plain in pairs if plain["dmg_status"] != tiled["dmg_status"]
    ]
    assert sum(graded) > 0.85 * len(graded) > 30
    assert (len(lost) > 15) == (kind != "wms")
    assert set(lost) <= {"no-data"}
    assert "s3cret" not in feedback.textLog() + result.metadata().abstract()


def test_only_the_tiles_around_the_footprints_are_fetched(assess, service, town, stored_password):
    one = QgsVectorLayer(str(town.footprints))
    one.setSubsetString("fid = 1")
    result = assess(POST=service("xyz", stored_password), FOOTPRINTS=one)
    assert next(result.getFeatures())["dmg_status"] == "ok"
    paths = {line.split()[6] for line in service.log.read_text().splitlines() if "GET" in line}
    assert {each.split("/")[1] for each in paths} == {"18"}
    assert len(paths) <= 4


def test_footprints_that_qgis_does_not_read_cannot_say_what_to_fetch(assess, service, tmp_path):
    (table := tmp_path / "houses.csv").write_text("lon,lat\n-87,30\n")
    with pytest.raises(QgsProcessingException, match="Add the footprints to the project"):
        assess(POST=service("xyz"), FOOTPRINTS=str(table))
