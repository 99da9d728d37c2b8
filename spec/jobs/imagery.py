"""Declares the job `imagery`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import date
from typing import Any, TypedDict

from ..credits import listed
from ..declaration import Job, LayerResults, argument
from ..parameters import Kind, Parameter
from ..services import CATALOGS, OPENAERIALMAP
from ..shared_parameters import AREA, EVENT_DATE, advanced, past_date

MAX_AREA_KM2 = 100_000
YEARS_BEFORE, YEARS_AFTER = 10, 1  # the time around the event that is searched


@dataclass(frozen=True)
class ImageryArguments:
    area: str = argument(replace(AREA, optional=False))
    event_date: date = past_date(EVENT_DATE)
    catalog: str = argument(
        Parameter(
            "CATALOG",
            Kind.TEXT,
            "Catalog",
            f"One of {', '.join(CATALOGS)}, or the address of a STAC API or a static STAC catalog.",
            default=OPENAERIALMAP.name,
        )
    )
    max_gsd: float = argument(
        advanced(
            "MAX_GSD",
            Kind.NUMBER,
            "Coarsest pixels (m)",
            "Scenes with wider pixels are left out.",
            default=1.0,
            minimum=0.01,
        )
    )
    output: str = argument(
        Parameter(
            "OUTPUT",
            Kind.OUTPUT_LAYER,
            "Scenes",
            "The outline and address of each file. The field proposed marks the best ones.",
        )
    )


class Acquisition(TypedDict):
    """The files that were taken together, and make one image. The keys are the layer's fields."""

    acquisition: str
    phase: str
    proposed: int
    urls: list[str]
    acquired: str
    coverage: float  # of all its files together
    gsd_m: float | None
    cloud: float | None
    off_nadir: float | None
    size_mb: float | None
    title: str | None
    licence: str | None
    credit: str | None
    thumbnail: str | None
    caution: str | None


@dataclass(frozen=True)
class ImageryResults(LayerResults):
    scenes: int
    acquisitions: list[Acquisition]  # those after the event first, and the best of a phase first

    def summary(self) -> dict[str, Any]:
        """Gives the proposal as parameters of assess. Each address ends in its date."""
        proposed = [each for each in self.acquisitions if each["proposed"]]
        files = {
            each["phase"].upper(): [f"{url}#{each['acquired'][:10]}" for url in each["urls"]]
            for each in proposed
        }
        named = {
            "IMAGERY_CREDIT": listed(each["credit"] for each in proposed),
            "IMAGERY_LICENCE": listed(each["licence"] for each in proposed),
        }
        return super().summary() | {"PRE": [], "POST": []} | files | named


FIND_IMAGERY = Job(
    "imagery",
    "Find imagery",
    "Lists the open imagery of an area, and proposes the best before and after the event.\n\n"
    "It downloads no imagery, and sends only the area and the dates. It searches from "
    f"{YEARS_BEFORE} years before the event to {YEARS_AFTER} year after it, in an area of up to "
    f"{MAX_AREA_KM2:,} km². The proposal goes by coverage, cloud, date and viewing angle.",
    ImageryArguments,
    ImageryResults,
)
