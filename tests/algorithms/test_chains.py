import json
import os
import re
import subprocess

import pyogrio
import pytest

from aftermath.algorithms.provider import CHAINS
from aftermath.engine.io.vectors.layers import read_layer
from aftermath.spec.reviews import Review, ReviewFile


@pytest.fixture
def qgis_process(run_elsewhere, tmp_path):
    variables = {name: os.environ[name] for name in ("PYTHONPATH", "QGIS_PLUGINPATH")}
    variables["QGIS_CUSTOM_CONFIG_PATH"] = str(tmp_path / "profile")
    run_elsewhere("qgis_process", "plugins", "enable", "aftermath", **variables)

    def run(name, **values):
        options = (f"--{key}={value}" for key, value in values.items())
        done = run_elsewhere("qgis_process", "run", name, *options, **variables)
        assert done.returncode == 0, done.stdout + done.stderr

    return run


def test_assess_and_summarize(qgis_process, inputs, town, tmp_path):
    (reviews := ReviewFile(tmp_path / "reviews.gpkg")).create()
    lon, lat = read_layer(str(town.footprints)).footprints().lon_lat[0]
    reviews.add([Review(lon, lat, "destroyed", "map", "Ana")])
    outputs = {"damage": "damage.gpkg", "totals": "totals.gpkg", "report": "report.html"}
    qgis_process("aftermath:assess-and-summarize", **inputs, REVIEWS=reviews.path, **outputs)
    damage, totals = (pyogrio.read_arrow(tmp_path / outputs[n], 0)[1] for n in ("damage", "totals"))
    assert sum(totals["n_destroy"].to_pylist()) == damage["damage"].to_pylist().count(3) > 0
    assert damage["dmg_review"][0].as_py() == 3
    assert "post.tif" in (tmp_path / "report.html").read_text()


def test_assess_and_deliver(qgis_process, inputs, tmp_path):
    outputs = {"damage": "d.gpkg", "totals": "z.gpkg", "workbook": "t.xlsx", "map": "map.pdf"}
    qgis_process("aftermath:assess-and-deliver", **inputs, TITLE="Tornado, Drawnville", **outputs)
    text = subprocess.check_output(["pdftotext", "-layout", tmp_path / "map.pdf", "-"], text=True)
    destroyed = sum(pyogrio.read_arrow(tmp_path / "z.gpkg", 0)[1]["n_destroy"].to_pylist())
    assert "Tornado, Drawnville" in text
    assert re.search(rf"Destroyed +{destroyed}\n", text)
    assert (tmp_path / "t.xlsx").is_file()


def test_adapt_and_evaluate(qgis_process, inputs, town, tmp_path):
    for name, rows in (("teach.gpkg", "fid % 3 > 0"), ("test.gpkg", "fid % 3 = 0")):
        subprocess.run(["ogr2ogr", "-where", rows, tmp_path / name, town.footprints], check=True)
    labels = {"LABELS": "teach.gpkg", "TEST_LABELS": "test.gpkg", "LABEL_FIELD": "drawn"}
    outputs = {
        "adapted": "m.safetensors",
        "damage": "d.gpkg",
        "report": "r.html",
        "metrics": "m.json",
    }
    qgis_process(CHAINS / "adapt-and-evaluate.model3", **inputs, **labels, **outputs)
    found = json.loads((tmp_path / "m.json").read_text())
    assert (
        found["buildings"] + found["not_graded"]
        == pyogrio.read_info(tmp_path / "test.gpkg")["features"]
    )
    assert found["accuracy"] > 0.6
