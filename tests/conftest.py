import os
import subprocess
from zipfile import ZipFile

import pytest

from aftermath.tools.town import draw_town


@pytest.fixture(scope="session")
def town(tmp_path_factory):
    """The drawn town. Every test shares its files, so none may change them."""
    return draw_town(tmp_path_factory.mktemp("town"))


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
