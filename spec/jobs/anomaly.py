"""Declares the jobs that find damage without footprints: `heatmap` and `triage`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from ..catalogue import ANOMALY_MODELS
from ..checks import Check, checks_to_skip
from ..declaration import Job, LayerResults, argument, group
from ..parameters import Kind, Parameter
from ..shared_parameters import AREA, DEVICE, MODEL, POST, REPORT, RasterInput, crs_of, raster

_MODEL = replace(
    MODEL,
    help="A model that finds damage without footprints. Give one that you saved, or one that "
    "comes with Aftermath: "
    f"{', '.join(ANOMALY_MODELS)}.",
    bundled=ANOMALY_MODELS,
)
IMAGE = replace(POST, name="IMAGE", label="Image")
_HAZARD = Parameter(
    "HAZARD",
    Kind.LAYER,
    "Hazard",
    "Places with a higher value here get an earlier rank. Give a raster, such as population or "
    "shaking, or zones with a field of numbers. On the command line it may be one number.",
    optional=True,
)


@dataclass(frozen=True)
class HazardInput:
    """What weights the anomaly score in each place."""

    source: str | None = argument(_HAZARD)
    field: str | None = argument(
        Parameter(
            "HAZARD_FIELD",
            Kind.FIELD,
            "Hazard field",
            "The field with each zone's weight.",
            optional=True,
            parents=("HAZARD",),
        )
    )
    crs: str | None = argument(crs_of(_HAZARD))


@dataclass(frozen=True)
class HeatmapArguments:
    image: RasterInput = raster(IMAGE)
    area: str | None = argument(AREA)
    model: str = argument(replace(_MODEL, default="overhead-anomaly"))
    hazard: HazardInput = group(HazardInput)
    skipped_checks: frozenset[Check] = checks_to_skip()
    device: str = argument(DEVICE)
    output: str = argument(
        Parameter(
            "OUTPUT",
            Kind.OUTPUT_RASTER,
            "Damage heatmap",
            "A GeoTIFF. The higher its value, the more the ground looks damaged.",
        )
    )
    hotspots: str | None = argument(
        Parameter(
            "HOTSPOTS",
            Kind.OUTPUT_LAYER,
            "Hotspots",
            "The areas that look most damaged, in the order in which to check them. If you leave "
            "it empty, they are saved beside the heatmap as <name>_hotspots.gpkg.",
            optional=True,
            by_default=True,
        )
    )


@dataclass(frozen=True)
class HeatmapResults(LayerResults):
    searched_km2: float
    obscured_km2: float  # under cloud, smoke or shadow, and so not searched
    hotspot_count: int


HEATMAP = Job(
    "heatmap",
    "Map damage without footprints",
    "Shows where the ground looks damaged, from one image, and ranks the hotspots.\n\n"
    "It needs neither footprints nor a pre-event image. The bundled model looks for badly damaged "
    "and destroyed buildings.\n\n"
    "The map says where to look first. Ground without colour may still be damaged, and "
    "ground under cloud or smoke is not searched.",
    HeatmapArguments,
    HeatmapResults,
)


@dataclass(frozen=True)
class TriageArguments:
    photos: str = argument(
        Parameter("PHOTOS", Kind.FOLDER, "Folder of photos", "Its subfolders are searched too.")
    )
    area: str | None = argument(
        replace(AREA, help=f"{AREA.help} Photos without a position are always kept.")
    )
    model: str = argument(replace(_MODEL, default="drone-anomaly"))
    hazard: HazardInput = group(HazardInput)
    device: str = argument(DEVICE)
    output: str = argument(
        Parameter(
            "OUTPUT", Kind.OUTPUT_LAYER, "Ranked photos", "A row for each file: a layer or a CSV."
        )
    )
    report: str | None = argument(
        replace(REPORT, label="Contact sheet", help="A page of the photos with their heatmaps.")
    )


@dataclass(frozen=True)
class TriageResults(LayerResults):
    scored: int
    anomalous: int
    located: int
    skipped: int

    def summary(self) -> dict[str, Any]:
        counts = {
            "Photos scored": self.scored,
            "With likely damage": self.anomalous,
            "With a position": self.located,
            "Skipped": self.skipped,
        }
        return {"counts": counts}


TRIAGE = Job(
    "triage",
    "Rank drone photos",
    "Ranks photos by how much damage they seem to show, with a heatmap on each.\n\n"
    "The bundled model looks for collapsed buildings, fire, floods and traffic accidents. Photos "
    "with GPS become points at the camera's position; turn on map tips to see their heatmaps.",
    TriageArguments,
    TriageResults,
)
