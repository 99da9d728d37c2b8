import base64
import subprocess
import sys

import pytest
from qgis.core import QgsDataSourceUri, QgsProcessingFeedback, QgsRasterLayer, QgsVectorLayer

# In a process of its own: QGIS keeps Python's lock while it waits for some replies.
SERVER = """
import http.server, sys
class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Authorization"] == sys.argv[1]:
            super().do_GET()
        else:
            self.send_error(403)
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
"""


@pytest.fixture
def service(town, tmp_path):
    """The post-event image as tiles behind a password, with one column of them missing."""
    tiles, log = tmp_path / "tiles", tmp_path / "requests.log"
    cutting = ["-m", "osgeo_utils.gdal2tiles", "--xyz", "-z", "17-19", "-w", "none", "-r", "cubic"]
    subprocess.run([sys.executable, *cutting, town.post, tiles], check=True, capture_output=True)
    sorted((tiles / "18").iterdir())[1].rename(tiles / "gone")
    command = [sys.executable, "-c", SERVER, f"Basic {base64.b64encode(b'me:s3cret').decode()}"]
    with (
        log.open("w") as requests,
        subprocess.Popen(command, cwd=tiles, stdout=subprocess.PIPE, stderr=requests) as server,
    ):
        uri = QgsDataSourceUri()
        url = f"http://127.0.0.1:{int(server.stdout.readline())}/{{z}}/{{x}}/{{y}}.png"
        for key, value in {"type": "xyz", "zmax": "19", "url": url}.items():
            uri.setParam(key, value)
        uri.setUsername("me")
        uri.setPassword("s3cret")
        yield QgsRasterLayer(bytes(uri.encodedUri()).decode(), "Tiles", "wms"), log
        server.kill()


def test_tiles_give_the_files_grades_and_a_failed_one_no_data(assess, service):
    feedback = QgsProcessingFeedback()
    result = assess(feedback, POST=service[0])
    pairs = list(zip(result.getFeatures(), assess().getFeatures()))
    graded = [
        tiled["damage"] == plain["damage"] for tiled, plain in pairs if tiled["dmg_status"] == "ok"
    ]
    lost = [
        tiled["dmg_status"] for tiled, plain in pairs if plain["dmg_status"] != tiled["dmg_status"]
    ]
    assert sum(graded) > 0.85 * len(graded) > 30
    assert len(lost) > 15
    assert set(lost) == {"no-data"}
    assert "s3cret" not in feedback.textLog() + result.metadata().abstract()


def test_only_the_tiles_around_the_footprints_are_fetched(assess, service, town):
    layer, log = service
    one = QgsVectorLayer(str(town.footprints))
    one.setSubsetString("fid = 1")
    assert next(assess(POST=layer, FOOTPRINTS=one).getFeatures())["dmg_status"] == "ok"
    paths = {line.split()[6] for line in log.read_text().splitlines() if "GET" in line}
    assert {each.split("/")[1] for each in paths} == {"18"}
    assert len(paths) <= 4
