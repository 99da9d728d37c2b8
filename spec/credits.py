"""Carries the credits and licences of the inputs into a damage layer's metadata."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from .declaration import argument
from .parameters import Kind
from .provenance import (
    FOOTPRINTS,
    FOOTPRINTS_CREDIT,
    FOOTPRINTS_LICENCE,
    IMAGERY_CREDIT,
    IMAGERY_LICENCE,
    read_provenance,
)
from .shared_parameters import advanced


@dataclass(frozen=True)
class ImageryCredit:
    """What an image's file does not say, but its catalog does."""

    credit: str | None = argument(
        advanced(
            "IMAGERY_CREDIT",
            Kind.TEXT,
            "Imagery: credit",
            "Who made the images. The report and the map print it.",
        )
    )
    licence: str | None = argument(
        advanced(
            "IMAGERY_LICENCE",
            Kind.TEXT,
            "Imagery: licence",
            "The licence of the images, such as CC-BY-NC-4.0. The report and the map print it.",
        )
    )


def listed(texts: Iterable[str | None]) -> str | None:
    """Returns several credits or licences as one text, in which each stands once."""
    return "; ".join(dict.fromkeys(filter(None, texts))) or None


def credit_entries(footprints: str, imagery: ImageryCredit, keeps_grades: bool) -> dict[str, str]:
    """Returns the entries for a damage layer, given the metadata of its footprints.

    If it keeps the grades of an earlier result, it also keeps the credit of that one's imagery.
    """
    earlier = read_provenance(footprints)
    entries = {n: earlier.get(n) for n in (FOOTPRINTS, FOOTPRINTS_CREDIT, FOOTPRINTS_LICENCE)}
    for name, text in ((IMAGERY_CREDIT, imagery.credit), (IMAGERY_LICENCE, imagery.licence)):
        kept = earlier.get(name, "").split("; ") if keeps_grades else []
        entries[name] = listed([*kept, " ".join((text or "").split())])
    return {name: text for name, text in entries.items() if text}
