"""Declares `map`, which runs in QGIS alone: it draws what `summarize` counted."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from ..declaration import Job, Results, argument, group
from ..parameters import Kind, Parameter
from ..shared_parameters import advanced
from .summarize import SUMMARIZE, Heading

MAX_ZONE_PAGES = 40


def _as_in_summarize(name: str, **changes: Any) -> Any:
    parameter = next(each for each in SUMMARIZE.parameters if each.name == name)
    return argument(replace(parameter, **changes))


@dataclass(frozen=True)
class MapArguments:
    input: str = _as_in_summarize(
        "INPUT", help="The layer that Assess wrote, or the grades that Summarize exported."
    )
    image: list[str] = argument(
        Parameter(
            "IMAGE",
            Kind.RASTERS,
            "Post-event image",
            "One or more rasters. A layer of the project is drawn in its own style.",
        )
    )
    pre: list[str] | None = argument(
        Parameter(
            "PRE",
            Kind.RASTERS,
            "Pre-event image",
            "With it, the close-ups show each place before and after the event.",
            optional=True,
        )
    )
    zones: str | None = _as_in_summarize(
        "ZONES",
        help="Districts or any other polygons. If you give the layer that Summarize wrote, the "
        "map shows the totals, the title and the dates of that run.",
    )
    zone_field: str | None = _as_in_summarize("ZONE_FIELD")
    zone_pages: str = argument(
        Parameter(
            "ZONE_PAGES",
            Kind.CHOICE,
            "Add a page for each zone",
            f"The worst zone comes first. At most {MAX_ZONE_PAGES} zones get a page, and only "
            "those with assessed buildings.",
            default="no",
            choices=("no", "yes"),
        )
    )
    heading: Heading = group(Heading)
    reviews: str | None = _as_in_summarize("REVIEWS")
    carry_over: str = _as_in_summarize("CARRY_OVER")
    population: str | None = _as_in_summarize("POPULATION")
    classes: str = _as_in_summarize("CLASSES")
    min_area_m2: float = _as_in_summarize("MIN_AREA")
    template: str | None = argument(
        advanced(
            "TEMPLATE",
            Kind.FILE,
            "Your own template",
            "A layout of this map that you changed, and saved with Layout > Save as Template.",
            extension="qpt",
        )
    )
    output: str = argument(
        Parameter("OUTPUT", Kind.OUTPUT_FILE, "Map", "A georeferenced PDF.", extension="pdf")
    )
    layers: str | None = argument(
        Parameter(
            "LAYERS",
            Kind.OUTPUT_FILE,
            "Layers of a layout to edit",
            "With this, the first page is also added to the project, under Project > Layouts. "
            "This new GeoPackage holds what it draws.",
            optional=True,
            extension="gpkg",
        )
    )


MAP = Job(
    "map",
    "Make a damage map",
    "Draws the graded buildings on the image, with totals, close-ups and sources, as a "
    "georeferenced PDF.\n\n"
    "The totals are those of Summarize. Give the review file after the blind random check, and "
    "they are corrected and get 95% intervals.",
    MapArguments,
    Results,
)
