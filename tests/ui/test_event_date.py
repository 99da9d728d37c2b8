from datetime import date

import pytest

from aftermath.ui.event_date import typed_date


@pytest.mark.parametrize(
    "text",
    [
        *("2018-09-28", " 2018/9/28 ", "20180928", "28.9.2018", "9/28/2018"),
        *("28 Sep 2018", "september 28, 2018"),
    ],
)
def test_a_date_is_read_as_people_type_it(text):
    assert typed_date(text) == date(2018, 9, 28)


@pytest.mark.parametrize("text", ["", "6/2/2023", "2023-02-30", "28.9.18", "2018-09", "Friday"])
def test_a_date_that_is_ambiguous_or_incomplete_is_not_guessed(text):
    assert typed_date(text) is None
