import subprocess
import sys

import numpy as np
from PIL import Image
from qgis.core import QgsProject


def test_the_demo_leaves_a_project_and_the_deliverables(tmp_path):
    subprocess.run([sys.executable, "-m", "aftermath.tools.demo", tmp_path], check=True)
    assert not any(tmp_path.rglob("*.aux.xml"))
    project = QgsProject()
    assert project.read(str(tmp_path / "damage.qgz"))
    layers = {layer.name(): layer for layer in project.mapLayers().values() if layer.isValid()}
    assert layers.keys() == {"Before", "After", "Building damage"}
    assert layers["Building damage"].renderer().classAttribute() == "damage"
    (package,) = tmp_path.glob("20*-Tornado*")
    assert {"map.pdf", "report.html", "totals.xlsx"} < {each.name for each in package.iterdir()}
    with Image.open(tmp_path / "damage.png") as picture:
        assert np.asarray(picture.convert("L")).std() > 30
