import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aftermath.spec import wire
from aftermath.spec.errors import UserError
from aftermath.spec.fields import DAMAGE_FIELDS, kept_names
from aftermath.spec.grades import GROUPINGS, class_of_grade, parse_classes, parse_grade
from aftermath.spec.jobs.train import TRAIN

seeded = settings(derandomize=True, max_examples=50, deadline=None)
values = st.none() | st.integers() | st.floats(allow_nan=False) | st.text()
ADDED = [each.name for each in DAMAGE_FIELDS]


@seeded
@given(
    st.builds(wire.Run, st.text(), st.dictionaries(st.text(), values))
    | st.builds(wire.Progress, st.floats(0, 1), st.text())
    | st.builds(wire.Failed, st.text(), st.text())
    | st.builds(wire.Refused, st.text(), st.text())
    | st.builds(wire.Cancel)
)
def test_a_message_is_one_line_and_comes_back_the_same(message):
    line = wire.encode(message)
    assert line.splitlines(keepends=True) == [line]
    assert wire.decode(line) == message


@seeded
@given(
    st.lists(st.sampled_from(["DAMAGE", "damage_1", "Confidence", "confiden_1", "a"]), unique=True)
)
def test_only_clashing_fields_are_renamed_and_all_stay_distinct(names):
    kept = kept_names(names, ADDED)
    assert len({each.casefold() for each in kept + ADDED}) == len(names) + len(ADDED)
    assert [old != new for old, new in zip(names, kept)] == [n.lower() in ADDED for n in names]
    assert all(len(each) <= 10 for each in kept)


@pytest.mark.parametrize(
    ("grade", "spellings"),
    [
        (0, [0, 0.0, "no-damage", "No Damage", "0-no-damage", "D0"]),
        (2, ["2", "2.0", " MAJOR_damage ", "2-heavy"]),
        (None, [None, "", float("nan"), "un-classified"]),
    ],
)
def test_a_grade_is_read_however_it_is_spelled(grade, spellings):
    assert {parse_grade(each, "") for each in spellings} == {grade}


@pytest.mark.parametrize("label", [4, -1, 1.5, 11, True, "damaged", "1-destroyed", "1-2", "1-1"])
def test_an_unknown_or_contradictory_label_is_refused(label):
    with pytest.raises(UserError, match=f"'{label}' in the file"):
        parse_grade(label, "the file")


def test_the_groupings_are_all_the_ways_to_join_neighbouring_grades():
    ways = {tuple(class_of_grade(parse_classes(each))) for each in GROUPINGS}
    assert len(ways) == 2**3 - 1
    assert {len(each) for each in ways} == {4}


def test_arguments_get_defaults_and_are_checked():
    checked = TRAIN.checked({"OUTPUT": "a", "DEVICE": " CPU", "BACKBONE": ""})
    assert [checked[name] for name in ("PRESET", "DEVICE", "BACKBONE")] == ["compact", "cpu", None]
    with pytest.raises(UserError, match="EPOCHS is 0"):
        TRAIN.checked({"OUTPUT": "a", "EPOCHS": 0})
