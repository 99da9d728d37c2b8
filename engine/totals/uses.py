"""Groups buildings by a field such as their use, and finds the schools and clinics."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...spec.situation import plain_text
from ..io.vectors.layers import Layer
from ..types import Indices, Mask
from .zones import Membership

USE, NAME = "use", "name"
# Where OpenStreetMap's exports and Overture keep a building's use, the most exact first.
USE_FIELDS = (USE, "amenity", "healthcare", "class", "building", "subtype", "type")
MAX_GROUPS = 50
_NOT_RECORDED, _OTHERS = "Not recorded", "All other values"


def categories(values: Sequence[Any]) -> tuple[Indices, list[str]]:
    """Returns each value's number, and each number's text. Letter case and spaces do not count."""
    numbers: dict[str, int] = {}
    number_of, texts = {}, list[str]()
    values = list(map(_hashable, values))
    for value in dict.fromkeys(values):
        text = plain_text(value)
        number_of[value] = numbers.setdefault(text.casefold(), len(numbers))
        if len(texts) < len(numbers):
            texts.append(text)
    return np.fromiter(map(number_of.__getitem__, values), np.intp, len(values)), texts


def _hashable(value: Any) -> Any:
    return str(value) if isinstance(value, (list, dict)) else value


def groups_by(values: Sequence[Any], is_counted: Mask) -> tuple[Membership, list[str]]:
    """Returns the groups of the counted buildings and their names, the largest group first."""
    numbers, texts = categories(values)
    buildings = np.flatnonzero(is_counted)
    sizes = np.bincount(numbers[buildings], minlength=len(texts))
    order = [each for each in np.argsort(-sizes, kind="stable").tolist() if sizes[each]]
    named = [each for each in order if texts[each]]
    groups = [(texts[each], [each]) for each in named[:MAX_GROUPS]]
    groups += [(_OTHERS, named[MAX_GROUPS:]), (_NOT_RECORDED, [n for n in order if not texts[n]])]
    groups = [each for each in groups if each[1]]
    group_of = np.zeros(len(texts), np.intp)
    for group, (_, members) in enumerate(groups):
        group_of[members] = group
    return Membership(group_of[numbers[buildings]], buildings, len(groups)), [n for n, _ in groups]


def find_facilities(layer: Layer, fields: Sequence[str], words: str) -> dict[int, str]:
    """Returns the use of each building whose value in any of these fields has one of the words."""
    wanted = [text for each in re.split("[,;\n]", words) if (text := _words(each))]
    # Plurals count, and so do the parts of values such as "primary_school".
    pattern = re.compile(rf"\b({'|'.join(map(re.escape, wanted))})(e?s)?\b")
    found: dict[int, str] = {}
    for field in (each for each in fields if wanted and each in layer.columns):
        numbers, texts = categories(layer.columns[field])
        is_wanted = np.array([bool(pattern.search(_words(each))) for each in texts])
        for building in np.flatnonzero(is_wanted[numbers]).tolist():
            found.setdefault(building, texts[numbers[building]])
    return found


def _words(text: str) -> str:
    """Returns the text in lower case, without accents, and with spaces between its words."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    plain = "".join(each for each in letters if not unicodedata.combining(each))
    return " ".join(re.findall(r"[^\W_]+", plain))
