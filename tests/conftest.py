import os
import shutil
import subprocess
import sys
from zipfile import ZipFile

import numpy as np
import pytest
import rasterio
from PIL import ExifTags, Image

from aftermath.tools.town import draw_town


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """Empty for each test. Its path stays the same, or each would need a new worker."""
    folder = tmp_path_factory.getbasetemp() / "cache"
    shutil.rmtree(folder, ignore_errors=True)
    monkeypatch.setenv("AFTERMATH_CACHE", str(folder))
    return folder


@pytest.fixture(scope="session")
def town(tmp_path_factory):
    """The drawn town. Every test shares its files, so none may change them."""
    return draw_town(tmp_path_factory.mktemp("town"))


@pytest.fixture(scope="session")
def tiles(town, tmp_path_factory):
    """The post-event image as tiles, with one column of them missing."""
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
    """Where the private environment goes, in a profile that has none."""
    from qgis.core import QgsApplication

    from aftermath.bridge.python import VARIABLE, choose_python, private_folder

    monkeypatch.setattr(QgsApplication, "qgisSettingsDirPath", lambda: str(tmp_path / "profile"))
    monkeypatch.delenv(VARIABLE, raising=False)
    yield private_folder()
    choose_python("")


@pytest.fixture
def wheels(tmp_path, monkeypatch):
    """A folder with an empty wheel of each of the engine's packages, which pip really installs."""
    from aftermath.bridge.python import required_packages

    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    folder = tmp_path / "wheels"
    folder.mkdir()
    for package in required_packages():
        name = package.replace("-", "_")
        info = f"{name}-99.dist-info"
        with ZipFile(folder / f"{name}-99-py3-none-any.whl", "w") as wheel:
            wheel.writestr({"scikit_learn": "sklearn"}.get(name, name) + ".py", "")
            wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 99")
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
            wheel.writestr(f"{info}/RECORD", "")
    return folder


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
