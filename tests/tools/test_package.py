import shutil
import sys
import xml.etree.ElementTree as ET
from configparser import ConfigParser
from zipfile import ZipFile

import pyogrio
import pytest

from aftermath.tools.package import ROOT, write_zip


@pytest.fixture(scope="module")
def plugin_zip(tmp_path_factory):
    return write_zip(tmp_path_factory.mktemp("dist"))


def count(path):
    return pyogrio.read_info(path)["features"]


def test_the_zip_is_fit_for_the_plugin_repository(plugin_zip):
    with ZipFile(plugin_zip) as archive:
        names = archive.namelist()
        metadata = ConfigParser()
        metadata.read_string(archive.read("aftermath/metadata.txt").decode())
    general = metadata["general"]
    required = "name qgisMinimumVersion description about version author email repository tracker"
    assert all(general[key] for key in required.split())
    assert all(name.startswith("aftermath/") for name in names)
    assert not [name for name in names if "/." in name or "__pycache__" in name]
    needed = {"LICENSE", general["icon"], "models/checkpoints/satellite.safetensors"}
    assert {f"aftermath/{name}" for name in needed} <= set(names)


def test_the_resource_list_names_every_icon():
    listed = {ROOT / file.text for file in ET.parse(ROOT / "resources.qrc").iter("file")}
    assert listed == set((ROOT / "icons").iterdir())


def test_the_zip_runs_in_a_fresh_profile_under_any_name(plugin_zip, town, run_elsewhere, tmp_path):
    plugins = tmp_path / "profiles" / "default" / "python" / "plugins"
    shutil.unpack_archive(plugin_zip, plugins)
    (plugins / "aftermath").rename(plugins / "aftermath-main")
    for folder in (plugins, tmp_path):
        (folder / "torch.py").write_text("raise SystemExit('This is not PyTorch.')")

    def qgis_process(*arguments):
        return run_elsewhere("qgis_process", *arguments, QGIS_CUSTOM_CONFIG_PATH=str(tmp_path))

    qgis_process("plugins", "enable", "aftermath-main")
    inputs = (f"--POST={town.post}", f"--FOOTPRINTS={town.footprints}")
    options = ("--MODEL=satellite", "--DEVICE=cpu", "--OUTPUT=damage.gpkg")
    done = qgis_process("run", "aftermath:assess", *inputs, *options)
    assert done.returncode == 0, done.stderr
    assert count(tmp_path / "damage.gpkg") == count(town.footprints)


def test_the_wheel_runs_outside_the_checkout(town, run_elsewhere, tmp_path):
    target = tmp_path / "installed"
    offline = ("--no-index", "--no-deps", "--no-build-isolation")
    built = run_elsewhere(sys.executable, "-m", "pip", "install", *offline, "-t", target, ROOT)
    assert built.returncode == 0, built.stderr
    command = (target / "bin" / "aftermath", "assess", "--output", "damage.gpkg")
    inputs = ("--post", town.post, "--footprints", town.footprints)
    done = run_elsewhere(*command, *inputs, PYTHONPATH=str(target))
    assert done.returncode == 0, done.stderr
    assert count(tmp_path / "damage.gpkg") == count(town.footprints)
