import json
import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import shapely

from aftermath.spec.errors import UserError
from aftermath.tools.file_server import Fault
from aftermath.tools.open_data import osm_way

REAL_TIMEOUT = Path(__file__).parents[4] / "shared/data/services/overpass-timeout.json"


@pytest.fixture
def osm(download):
    return partial(download, "footprints", SOURCE="osm")


def house(number, x=10.005, y=20.005, tags=None):
    return osm_way(number, shapely.box(x, y, x + 1e-4, y + 1e-4), tags)


def test_buildings_keep_their_use_name_and_courtyard(osm, open_data):
    ring = osm_way(0, shapely.box(10.001, 20.001, 10.002, 20.002))["geometry"]
    yard = osm_way(0, shapely.box(10.0014, 20.0014, 10.0016, 20.0016))["geometry"]
    members = [{"type": "way", "geometry": each} for each in (ring[:3], ring[2:], yard)]
    open_data.overpass.elements = [
        house(1, tags={"building": "yes", "amenity": "hospital", "name": "Hôpital <b>'\n1"}),
        house(2, tags={"building": "house"}),
        house(3, tags={"building": "no"}),
        house(4, tags={"building": "yes", "location": "underground"}),
        house(5, x=10.00999),  # mostly outside
        house(6) | {"geometry": [None, *ring]},
        {"type": "relation", "id": 1, "members": members, "tags": {"building": "yes"}},
    ]
    found = osm()
    assert found["source_id"] == ["way/1", "way/2", "relation/1"]
    assert found["use"] == ["hospital", "house", None]
    assert found["name"] == ["Hôpital <b>' 1", None, None]
    assert shapely.from_wkb(found["geom"][2]).area == pytest.approx(96e-8)
    assert found["provenance"]["Footprints"] == "OpenStreetMap, as of 2024-06-01"
    assert "Aftermath" in open_data.requests[0].headers["User-Agent"]


def test_with_a_date_it_gives_the_map_of_the_day_before(osm, open_data):
    open_data.overpass.elements = [house(1), house(2), house(3, tags={"ruins:building": "yes"})]
    open_data.overpass.deleted = {2: "2024-05-09"}
    assert osm()["source_id"] == ["way/1", "way/3"]
    before = osm(EVENT_DATE="9 May 2024")
    assert before["source_id"] == ["way/1", "way/2"]
    assert before["provenance"]["Footprints"] == "OpenStreetMap, as of 2024-05-08"
    assert "2012-09-13" in osm(EVENT_DATE="2010-01-12")["provenance"]["Footprints"]


@pytest.mark.parametrize("max_elements", [1000, 15])
def test_small_queries_give_each_building_once_also_after_timeouts(osm, open_data, max_elements):
    places = [*np.random.default_rng(0).uniform(0, 0.0999, (200, 2)), (0.04995, 0.04995)]
    open_data.overpass.elements = [house(n, 10 + x, 20 + y) for n, (x, y) in enumerate(places)]
    open_data.overpass.max_elements = max_elements
    found = osm(AREA="10,10.1,20,20.1")
    assert sorted(found["source_id"]) == sorted(f"way/{n}" for n in range(201))
    assert (len(open_data.overpass.queries) == 16) == (max_elements == 1000)


def test_after_a_break_only_the_rest_of_a_past_map_is_asked_for(osm, open_data):
    open_data.overpass.elements = [house(1), house(2, x=10.045)]
    arguments = {"AREA": "10,10.05,20,20.01", "EVENT_DATE": "2024-05-09"}
    open_data.faults.extend([Fault(), Fault(400)])
    with pytest.raises(UserError, match="HTTP 400"):
        osm(**arguments)
    assert osm(**arguments)["source_id"] == ["way/1", "way/2"]
    assert len(open_data.overpass.queries) == 2


def test_a_query_that_never_finishes_is_an_error(osm, open_data):
    open_data.overpass.elements = [house(n, 10.0001, 20.0001) for n in range(5)]
    open_data.overpass.max_elements = 4
    with pytest.raises(UserError, match=r"did not finish.*timed out"):
        osm()
    assert len(open_data.requests) == 4


@pytest.mark.skipif(not REAL_TIMEOUT.exists(), reason="needs the shared data")
def test_the_real_reply_to_a_timeout_is_an_error(osm, open_data):
    open_data.routes["/api/interpreter"] = lambda *_: (200, {}, REAL_TIMEOUT.read_bytes())
    with pytest.raises(UserError, match="did not finish"):
        osm()


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (json.dumps({"elements": [house(1), house(2)]})[:-90], "incomplete"),
        ("<html>Error: runtime error: duplicate_query</html>", "not JSON"),
        ("{}", "did not finish"),
        ('{"elements": []}', "no building in this area.*without EVENT_DATE"),
    ],
)
def test_another_reply_with_status_200_gives_no_layer(osm, open_data, reply, message):
    open_data.routes["/other"] = lambda *_: (200, {}, reply.encode())
    with pytest.raises(UserError, match=message):
        osm(URL=f"{open_data.url}/other", EVENT_DATE="2024-05-09")


def test_a_busy_server_and_a_cut_are_waited_out(osm, open_data):
    open_data.overpass.elements = [house(1)]
    open_data.faults.extend([Fault(429), Fault(504), Fault(cut_after=50), Fault(delay_s=0.1)])
    assert osm()["buildings"] == 1
    open_data.faults.extend([Fault(429)] * 20)
    with pytest.raises(UserError, match="busy"):
        osm()


def test_an_area_across_the_antimeridian_is_asked_for_on_both_sides(osm, open_data):
    open_data.overpass.elements = [house(1, 179.995, -16.795), house(2, -179.995, -16.795)]
    assert osm(AREA="179.99,180.01,-16.8,-16.79")["buildings"] == 2
    numbers = re.findall(r"\d+\.\d+", " ".join(open_data.overpass.queries))
    assert max(map(float, numbers)) <= 180


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"AREA": "10,11,20,21"}, r"11,5\d\d km², and the limit is 1,000.*overture"),
        ({"AREA": "-80,80,-60,60", "SOURCE": "overture"}, "the limit is 10,000"),
        ({"EVENT_DATE": "05/09/2024"}, "year-month-day"),
        ({"EVENT_DATE": "2064-05-09"}, "in the future"),
        ({"URL": "file:///buildings.json"}, "not a valid HTTP address"),
    ],
)
def test_bad_input_is_refused_before_anything_is_sent(osm, open_data, arguments, message):
    with pytest.raises(UserError, match=message):
        osm(**arguments)
    assert not open_data.requests
