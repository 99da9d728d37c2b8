import numpy as np

from aftermath.engine.io.vectors.layers import Layer
from aftermath.engine.totals.uses import MAX_GROUPS, find_facilities, groups_by


def test_spellings_of_a_value_are_one_group_and_empty_ones_come_last():
    values = [None, "", "Shop", "house", "HOUSE ", "house", "barn"]
    groups, names = groups_by(values, np.arange(7) < 6)
    assert (names, groups.zones.tolist()) == (["house", "Shop", "Not recorded"], [2, 2, 1, 0, 0, 0])


def test_a_field_of_ids_gives_a_limited_number_of_groups():
    groups, names = groups_by(list(range(500)), np.ones(500, bool))
    assert (names[MAX_GROUPS:], len(groups.buildings)) == (["All other values"], 500)


def test_facilities_are_found_by_whole_words_in_any_field_of_uses():
    columns = {
        "amenity": ["primary_school", "Hospitals", "hospitality", None, "ÉCOLE", None],
        "building": ["yes", "school", "yes", "School", "yes", 3],
    }
    layer = Layer("", "", np.zeros(6), columns)
    found = find_facilities(layer, ["use", "amenity", "building"], "school, hospital; ecole,")
    assert found == {0: "primary_school", 1: "Hospitals", 3: "school", 4: "ÉCOLE"}
