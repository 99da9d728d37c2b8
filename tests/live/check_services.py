"""Asks the real services about two past disasters. Only `make test-live` runs it.

The file's name keeps it out of every other run.
"""

import pyogrio
import pytest

from aftermath.engine.jobs import run_job
from aftermath.engine.runtime.progress import Progress
from aftermath.spec.services import SERVICES

ANTAKYA = {"AREA": "36.155,36.159,36.200,36.203", "EVENT_DATE": "2023-02-06"}
TOAMASINA = {"AREA": "49.405,49.409,-18.155,-18.152", "EVENT_DATE": "2026-02-10"}


@pytest.fixture
def run(tmp_path, monkeypatch):
    for service in SERVICES:
        monkeypatch.delenv(service.variable)

    def run(name, **arguments):
        output = str(tmp_path / f"{name}.gpkg")
        return run_job(name, arguments | {"OUTPUT": output}, Progress(print)).values()

    return run


@pytest.mark.parametrize("source", ["overture", "osm"])
def test_a_town_has_buildings(run, source):
    found = run("footprints", AREA=TOAMASINA["AREA"], SOURCE=source)
    assert found["buildings"] > 20
    assert all(pyogrio.read_arrow(found["OUTPUT"], 0)[1]["source"].to_pylist())


def test_openstreetmap_has_a_history(run):
    today, before = (
        run("footprints", AREA=ANTAKYA["AREA"], SOURCE="osm", EVENT_DATE=day)["buildings"]
        for day in (None, "2023-02-20")
    )
    assert today != before


@pytest.mark.parametrize(
    ("catalog", "event"), [("openaerialmap", ANTAKYA), ("maxar", ANTAKYA), ("vantor", TOAMASINA)]
)
def test_a_catalog_has_a_before_and_an_after(run, catalog, event):
    found = run("imagery", CATALOG=catalog, **event)
    assert found["PRE"]
    assert found["POST"]
    assert "CC" in found["IMAGERY_LICENCE"]


def test_an_area_and_a_date_lead_to_grades(run):
    found = run("imagery", **ANTAKYA)
    buildings = run("footprints", **ANTAKYA)["OUTPUT"]
    damage = run("assess", PRE=found["PRE"], POST=found["POST"], FOOTPRINTS=buildings)["OUTPUT"]
    assert len(pyogrio.read_arrow(damage, 0)[1]["damage"].drop_null()) > 20
