from datetime import date

import pytest

from aftermath.spec.dates import typed_date


@pytest.mark.parametrize(
    "text",
    [
        *("2021-08-14", " 2021/8/14", "20210814", "2021-08-14T12:29:08Z", "14.08.2021"),
        *("8/14/2021", "14 August 2021", "Aug 14th, 2021", "PyQt5.QtCore.QDate(2021, 8, 14)"),
    ],
)
def test_a_date_is_read_however_it_is_typed(text):
    assert typed_date(text) == date(2021, 8, 14)


@pytest.mark.parametrize("text", ["06/02/2023", "14-08-21", "2021-14-08", "August 2021", "today"])
def test_an_ambiguous_or_impossible_date_is_not_guessed(text):
    assert typed_date(text) is None
