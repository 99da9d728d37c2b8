"""A raster on a web server reads as its file does, with few bytes, and leads to no local file."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from pyproj import CRS
from rasterio.control import GroundControlPoint
from rasterio.enums import Resampling

from aftermath.engine.io.rasters.imagery import open_imagery
from aftermath.engine.io.rasters.source import RasterSource
from aftermath.engine.runtime import web
from aftermath.spec.errors import UserError
from aftermath.tools.file_server import Fault, FileServer

COG = {"driver": "COG", "blocksize": 128, "compress": "deflate", "resampling": "average"}


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr(web, "FIRST_WAIT_S", 0.001)
    with FileServer(tmp_path) as running:
        yield running


@pytest.fixture
def large(scene):
    """Its sides are odd, so no overview is exactly half as wide."""
    return np.tile(scene, (1, 4, 4))[:, :1111, :1201]


def opened(*names, **options):
    return open_imagery(RasterSource(tuple(map(str, names)), **options))


@pytest.mark.parametrize(
    "profile",
    [
        {**COG, "compress": "jpeg", "bigtiff": "yes"},
        {"tiled": True, "interleave": "band", "endianness": "big"},
        {"blockysize": 16},
    ],
)
def test_a_download_holds_all_that_its_reads_need(write, large, server, profile):
    path = write("a.tif", large, mask=np.indices(large.shape[1:]).sum(0) > 300, **profile)
    random = np.random.default_rng(0)
    with opened(f"{server.url}/a.tif") as remote, opened(path) as local:
        for step in (1, 1, 1, 1.6, 2, 2, 3, 4, 8):
            low, size = random.uniform(0, 700, 2).round(), random.integers(10, 60, 2)
            window = (low, low + size * step, size)
            remote.download(np.stack(window[:2])[None], step).fetch()
            server.is_down = True
            for resampling in (Resampling.average, Resampling.bilinear):
                found = remote.resampled(*window, resampling)
                assert np.array_equal(found, local.resampled(*window, resampling))
            server.is_down = False


def test_only_the_needed_blocks_of_the_needed_overview_are_fetched(write, large, server):
    path = write("a.tif", large, **COG)
    with rasterio.open(path) as file:
        block = int(file.get_tag_item("BLOCK_SIZE_1_1", "TIFF", 1, ovr=0))
    with opened(f"{server.url}/a.tif#2023-02-07") as imagery:
        assert (imagery.title, imagery.date) == ("a.tif", date(2023, 2, 7))
        assert server.sent_bytes < 0.1 * path.stat().st_size
        before = server.sent_bytes
        with ThreadPoolExecutor(4) as threads:
            list(
                threads.map(
                    lambda n: imagery.read(np.array([140, 140]), np.array([n, n]), 2),
                    range(200, 240),
                )
            )
    assert server.sent_bytes - before == block
    assert {each.target for each in server.requests} == {"/a.tif"}


def test_a_failed_read_is_an_error_and_is_not_remembered(write, large, server):
    write("a.tif", large, **COG)
    window = (np.array([500, 500]), np.array([900, 900]), 1)
    with opened(f"{server.url}/a.tif") as imagery:
        server.faults += [Fault(500)] * 1000
        with pytest.raises(UserError, match="busy or broken"):
            imagery.read(*window)
        server.faults.clear()
        server.faults += [Fault(429), Fault(cut_after=100)]
        assert np.array_equal(imagery.read(*window), large[:, 500:900, 500:900])


def test_pictures_to_look_at_fall_back_on_the_overviews_on_disk(write, large, server):
    write("a.tif", large, **COG)
    url, low, high = f"{server.url}/a.tif", np.array([200, 200]), np.array([500, 500])
    with opened(url) as imagery:
        imagery.read(np.array([300, 300]), np.array([310, 310]), 1)
    server.is_down = True
    with opened(url) as imagery, pytest.raises(UserError, match="Cannot reach"):
        imagery.read(low, high, 1)
    with opened(url, may_have_gaps=True) as imagery:
        found, true = imagery.read(low, high, 1).astype(int), large[:, 200:500, 200:500]
        assert imagery.remote_tiles[0].has_gaps
    assert np.array_equal(found[:, 56:184, 56:184], true[:, 56:184, 56:184])
    assert 2 < np.abs(found - true)[:, :56].mean() < 15


def test_overviews_mask_and_world_file_beside_it_are_found(read, write, scene, server, tmp_path):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False):
        mask = np.indices((320, 320))[1] >= 160
        write("a.tif", scene, mask=mask, profile="BASELINE", tfw="YES")
    (tmp_path / "a.tif.aux.xml").unlink()
    (tmp_path / "a.prj").write_text(CRS(32633).to_wkt("WKT1_ESRI"))
    write("a.tif.ovr", np.full((3, 160, 160), 99, np.uint8), driver="GTiff")
    for server.is_down in (False, True):
        assert np.array_equal(read(f"{server.url}/a.tif"), read(tmp_path / "a.tif"))
        assert np.array_equal(read(f"{server.url}/a.tif").any(axis=0), mask)
        assert np.ptp(read(f"{server.url}/a.tif", step=2)[0, :, 90:]) == 0


@pytest.mark.parametrize("name", ["a.jp2", "a.png", "rgba.tif", "collar.tif", "raw.tif", "gcp.tif"])
def test_other_forms_read_as_their_files_do(read, write, scene, server, name):
    pixels, profile = np.tile(scene, (1, 2, 2)), COG if name.endswith(".tif") else {}
    if name == "rgba.tif":
        pixels = np.r_[pixels, 255 * (np.indices((1, 640, 640))[2] > 200)].astype(np.uint8)
    if name == "collar.tif":
        pixels[:, np.indices((640, 640)).sum(0) < 400] = 255
    if name == "raw.tif":
        pixels = pixels.astype(np.uint16) * 7
    if name == "gcp.tif":
        corners = [(0, 0), (640, 0), (0, 640)]
        gcps = [GroundControlPoint(y, x, 5e5 + x / 2, 4e6 - y / 2) for x, y in corners]
        profile = {"gcps": gcps, "transform": None}
    path = write(name, pixels, **profile)
    remote, local = read(f"{server.url}/{name}").astype(int), read(path)
    assert np.array_equal(remote.any(axis=0), local.any(axis=0))
    assert np.abs(remote - local).mean() <= 5 * (name == "raw.tif")


def test_an_address_never_leads_to_a_local_file(read, write, scene, other_scene, server, tmp_path):
    private = write("private.tif", other_scene[:, ::2, ::2])
    rasterio.shutil.copy(private, tmp_path / "a.vrt", driver="VRT")
    vrt = (tmp_path / "a.vrt").read_text().replace('VRT="1">private.tif', f'VRT="0">{private}')
    (tmp_path / "vrt.tif").write_text(vrt)
    with pytest.raises(UserError, match="not a GeoTIFF"):
        read(f"{server.url}/vrt.tif")
    write("plain.tif", scene)
    (tmp_path / "plain.tif.ovr").write_text(vrt)
    assert np.array_equal(
        read(f"{server.url}/plain.tif", step=2), read(write("b.tif", scene), step=2)
    )
    write("nested.tif", scene)
    for name in ("tagged.tif", "nested.tif.ovr"):
        with rasterio.open(write(name, scene, driver="GTiff"), "r+") as file:
            file.update_tags(ns="OVERVIEWS", OVERVIEW_FILE=str(private))
        with pytest.raises(UserError, match="refers to another file"):
            read(f"{server.url}/{name.removesuffix('.ovr')}")


def test_a_damaged_file_is_named(read, write, large, server, tmp_path):
    content = write("a.tif", large, **COG).read_bytes()
    for length in (20, 3000, len(content) // 2):
        (tmp_path / f"{length}.tif").write_bytes(content[:length])
        with pytest.raises(UserError, match=rf"'{length}\.tif'.*damaged"):
            read(f"{server.url}/{length}.tif")


def test_results_are_reused_only_while_the_file_is_the_same(
    read, write, scene, other_scene, server
):
    def identity():
        with opened(url) as imagery:
            return imagery.identity()

    write("a.tif", scene)
    url = f"/vsicurl/{server.url}/a.tif?token=1"
    first = identity()
    server.is_down = True
    assert identity() == first
    server.is_down, changed = False, write("a.tif", other_scene)
    assert identity() != first
    assert np.array_equal(read(url), read(changed))
    server.names_versions = False
    assert identity() != identity()


def test_a_trusted_vrt_is_read_by_gdal_and_not_from_an_old_version(
    read, write, scene, other_scene, tmp_path
):
    rasterio.shutil.copy(write("a.tif", scene), tmp_path / "a.vrt", driver="VRT")
    # In a process of its own: rasterio may keep Python's lock while GDAL waits for it.
    code = (
        "from aftermath.tools.file_server import *; server = FileServer(Path.cwd());"
        "print(server.url, flush=True); server.serve_forever()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", code], cwd=tmp_path, stdout=subprocess.PIPE
    ) as server:
        try:
            name = f"/vsicurl/{server.stdout.readline().decode().strip()}/a.vrt"
            assert np.array_equal(read(name), scene)
            write("a.tif", other_scene)
            assert np.array_equal(read(name), other_scene)
        finally:
            server.kill()
