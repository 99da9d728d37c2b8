from datetime import date

import pytest

from aftermath.spec.dates import date_in
from aftermath.spec.errors import UserError
from aftermath.spec.vocabularies import EXPORTED, grade_mapping


@pytest.mark.parametrize("words", EXPORTED.values(), ids=EXPORTED)
@pytest.mark.parametrize("case", [str, str.upper, str.lower])
def test_what_is_exported_reads_back(words, case):
    assert list(grade_mapping(list(map(case, words)), "f", "").values()) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("field", "options", "expected"),
    [
        ("subtype", {}, {"no-damage": 0, "minor-damage": 1, "un-classified": None}),
        ("Main_Damag", {}, {"1": 3, "2": 2, "3": 1, "4": None}),
        ("x", {}, {"Modurate damaged": 1, "Severe Damage": 2, "Possible Damage": None}),
        ("grading", {}, {"Not Affected": 0, "Negligible to slight damage": 1, "Highly Damaged": 2}),
        ("damage_gra", {}, {"Damaged": 2}),
        ("x", {}, {"Affected": 1, "MAJ": 2, "Undamaged": 0, "Not damaged": 0}),
        ("x", {}, {"D1": 1, "D3": 2, "D5": 3}),
        ("x", {}, {"Grade 2": 1, "Very heavy damage": 3}),
        ("x", {}, {"0": 0, "3": 3}),
        ("x", {"scale": "ems-98"}, {"1": 1, "3": 2, "4": 3}),
        ("x", {"scale": "xbd"}, {"1": 1, "3": 3}),
        ("x", {"own": "Roof gone = major; ?=skip"}, {"roof gone": 2, "?": None, "none": 0}),
    ],
)
def test_labels_get_their_grades(field, options, expected):
    assert grade_mapping(expected, field, "", **options) == expected


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["1", "2", "3"], "1, 2, 3 .* several scales"),
        (["0", "4"], "several scales"),
        (["Damaged", "Destroyed"], "'Damaged'"),
        (["not destroyed"], "'not destroyed'"),
        (["mijor"], "'mijor'"),
    ],
)
def test_an_ambiguous_label_is_refused_by_name(labels, message):
    with pytest.raises(UserError, match=message):
        grade_mapping(labels, "x", "")


def test_dates_are_found_in_names_and_ids_are_not_dates():
    assert date_in("PHR_20210823_x.tif") == date_in("2021:08:23 10:00") == date(2021, 8, 23)
    assert date_in("tile_1020210823.tif") is date_in("20211345.tif") is None
