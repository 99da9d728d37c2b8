import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import rasterio
from PIL import ExifTags, Image

from aftermath.bridge import folders
from aftermath.bridge.builds import BUILDS
from aftermath.bridge.machine import cpu_build
from aftermath.spec.services import SERVICES
from aftermath.tools.mirror import Mirror, pack_environment
from aftermath.tools.open_data import OpenData
from aftermath.tools.town import draw_town


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call():
    """A worker is started anew when the environment changes, as this variable does in each test."""
    os.environ["PYTEST_CURRENT_TEST"] = ""


@pytest.hookimpl(tryfirst=True)
def pytest_fixture_setup():
    pytest_pyfunc_call()


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """Empty for each test. Its path stays the same, or each would need a new worker."""
    folder = tmp_path_factory.getbasetemp() / "cache"
    shutil.rmtree(folder, ignore_errors=True)
    monkeypatch.setenv("AFTERMATH_CACHE", str(folder))
    return folder


@pytest.fixture(scope="session", autouse=True)
def no_installed_engine(tmp_path_factory):
    """An engine that the developer installed for real use stays out of the tests."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(folders.VARIABLE, str(tmp_path_factory.mktemp("engines")))
        yield


@pytest.fixture(scope="session", autouse=True)
def no_live_services():
    """A test that forgets to name a server of its own fails, and reaches no other."""
    with pytest.MonkeyPatch.context() as patch:
        for service in SERVICES:
            patch.setenv(service.variable, "no-address-in-tests")
        yield


@pytest.fixture
def open_data(tmp_path, monkeypatch):
    """The server on loopback that stands for every service. `add_town` fills it."""
    with OpenData(tmp_path / "open data") as server:
        for name, address in server.variables.items():
            monkeypatch.setenv(name, address)
        yield server


@pytest.fixture(scope="session")
def town(tmp_path_factory):
    """The drawn town. Every test shares its files, so none may change them."""
    return draw_town(tmp_path_factory.mktemp("town"))


@pytest.fixture(scope="session")
def tiles(town, tmp_path_factory):
    """The post-event image as tiles, with one column of them missing."""
    pytest.importorskip("osgeo_utils")  # it comes with QGIS, which the tests under Wine lack
    folder = tmp_path_factory.mktemp("tiles")
    cutting = ["-m", "osgeo_utils.gdal2tiles", "--xyz", "-z", "17-19", "-w", "none", "-r", "cubic"]
    subprocess.run([sys.executable, *cutting, town.post, folder], check=True, capture_output=True)
    sorted((folder / "18").iterdir())[1].rename(folder / "gone")
    return folder


@pytest.fixture
def run_elsewhere(tmp_path):
    """Runs a command as a user would: outside the checkout, with no path leading to it."""

    def run(*command, **variables):
        environment = {**os.environ, "PYTHONPATH": "", "QGIS_PLUGINPATH": ""} | variables
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
        )

    return run


@pytest.fixture
def private_engine(tmp_path, monkeypatch):
    """The folder of installed engines, on a computer that has none."""
    from aftermath.bridge.python import VARIABLE, choose_python

    monkeypatch.setenv(folders.VARIABLE, str(tmp_path / "Données 数据"))
    monkeypatch.delenv(VARIABLE, raising=False)
    yield folders.engines_folder()
    choose_python("")


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A server on loopback, from which the installer gets the build for this computer."""
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    with Mirror(tmp_path / "mirror") as server:
        server.add_python(pack_environment(tmp_path / "environment"))
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("PIP_INDEX_URL", server.url)
        monkeypatch.setenv("PIP_RETRIES", "0")
        monkeypatch.setitem(BUILDS, cpu_build().name, server.small_build(cpu_build()))
        yield server


@pytest.fixture(scope="session")
def photos(town, tmp_path_factory):
    """Views of the drawn town, as a drone's folder might hold them."""
    folder = tmp_path_factory.mktemp("photos")
    (folder / "day 2").mkdir()

    def view(raster):
        with rasterio.open(raster) as image:
            return Image.fromarray(image.read(window=((180, 420), (240, 600))).transpose(1, 2, 0))

    def save(picture, name, lat=None, lon=None, orientation=1):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        if lat:
            exif[ExifTags.IFD.GPSInfo] = dict(enumerate([*lat, *lon], start=1))
        picture.save(folder / name, exif=exif, quality=98)

    ruins, intact = view(town.post), view(town.pre)
    save(ruins, "ruins.jpg", ("N", (30, 30, 0)), ("W", (87, 0, 0)))
    save(ruins.transpose(Image.Transpose.ROTATE_90), "sideways.jpg", orientation=6)
    save(intact, "=intact <b>.JPG", ("S", (5, 0, 0)), ("E", (10, 0, 0)))
    Image.fromarray(np.hstack([intact, ruins])).save(folder / "day 2" / "panorama.png")
    (folder / "broken.jpg").write_bytes((folder / "ruins.jpg").read_bytes()[:2000])
    (folder / "flight.log").write_text("not a photo")
    return folder


@pytest.fixture(scope="session")
def processing(qgis_processing):  # noqa: ARG001
    """QGIS's `processing` module, with the provider loaded."""
    import processing
    from qgis.core import QgsApplication

    from aftermath.algorithms.provider import Provider

    provider = Provider()
    QgsApplication.processingRegistry().addProvider(provider)
    yield processing
    QgsApplication.processingRegistry().removeProvider(provider)
