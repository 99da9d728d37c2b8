"""The parameters and arguments that several jobs have."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta, timezone
from typing import Any

from .catalogue import AS_PRESET, BUNDLED_MODELS, DAMAGE_MODELS
from .dates import typed_date
from .declaration import Binding, Values, argument
from .errors import UserError
from .parameters import Kind, Parameter
from .vocabularies import SCALES

ABOUT_SCORES = (
    "Accuracy is the share of grades that are right. Macro F1 runs from 0 to 1, where 1 is best. "
    "It counts each grade in the labels equally, however rare it is."
)


def advanced(name: str, kind: Kind, label: str, text: str, **rest: Any) -> Parameter:
    return Parameter(name, kind, label, text, optional="default" not in rest, advanced=True, **rest)


def preset_choice(name: str, label: str, text: str, *choices: str) -> Parameter:
    return advanced(
        name, Kind.CHOICE, label, text, default=AS_PRESET, choices=(AS_PRESET, *choices)
    )


POST = Parameter(
    "POST",
    Kind.RASTERS,
    "Post-event image",
    "A georeferenced image taken after the disaster, with pixels of about 1 m or finer. It may "
    "be several rasters, a folder of tiles, web addresses, or a layer of scenes from Find imagery.",
)
PRE = Parameter(
    "PRE",
    Kind.RASTERS,
    "Pre-event image",
    "The same place before the disaster. It may have another CRS, resolution and extent. "
    "Buildings that it does not show are graded from the post-event image alone.",
    optional=True,
)
FOOTPRINTS = Parameter(
    "FOOTPRINTS",
    Kind.FEATURES,
    "Building footprints",
    "The outlines of the buildings as they stood before the disaster, in any CRS. Points work "
    "too, less well.",
)
AREA = Parameter(
    "AREA",
    Kind.AREA,
    "Area",
    "Polygons that limit the work. A script may give an extent instead: west,east,south,north in "
    "degrees, or followed by a CRS, as in [EPSG:32616].",
    optional=True,
)
EVENT_DATE = Parameter(
    "EVENT_DATE", Kind.TEXT, "Date of the event", "Write the year first, as in 2021-08-14."
)
BUILDINGS_AREA = replace(
    AREA, help=f"{AREA.help} Buildings whose middle lies outside are left out of the result."
)
MODEL = Parameter(
    "MODEL",
    Kind.MODEL,
    "Model",
    "A model file that you saved, or a model that comes with Aftermath: "
    f"{', '.join(DAMAGE_MODELS)}.",
    default="satellite",
    bundled=DAMAGE_MODELS,
)
ANY_MODEL = replace(
    MODEL,
    help="A model file that you saved, or a model that comes with Aftermath: "
    f"{', '.join(BUNDLED_MODELS)}.",
    bundled=BUNDLED_MODELS,
)
DEVICE = Parameter(
    "DEVICE",
    Kind.CHOICE,
    "Device",
    "Where the model runs. auto takes an NVIDIA GPU if it works, and otherwise the CPU. "
    "mps is the GPU of a Mac.",
    default="auto",
    choices=("auto", "cpu", "cuda", "mps"),
    advanced=True,
)
DATA = Parameter(
    "DATA",
    Kind.DATA,
    "Labelled data",
    "One or more folders: a crop set, a folder with a subfolder for each grade, or an xBD folder "
    "(images, labels), with or without train, val and test folders above them. For an anomaly "
    "model, the subfolders are one named normal and any others.",
    optional=True,
)
LABELS = Parameter(
    "LABELS",
    Kind.FEATURES,
    "Labels",
    "Points or polygons with known grades, matched to the buildings by location, or a table that "
    "is joined by id. Leave it empty if the buildings' own layer holds the grades. For an anomaly "
    "model, give areas labelled normal or damaged, with no need of footprints.",
    optional=True,
)
LABEL_FIELD = Parameter(
    "LABEL_FIELD",
    Kind.FIELD,
    "Label field",
    "The field with the known grade, in the words of xBD, UNOSAT, Copernicus EMS, FEMA, "
    "CAL FIRE or EMS-98.",
    optional=True,
    parents=("LABELS", "FOOTPRINTS"),
)
REVIEWS = Parameter(
    "REVIEWS",
    Kind.FILE,
    "Reviews",
    "The review file from Aftermath's panel.",
    optional=True,
    extension="gpkg",
)
CARRY_OVER = advanced(
    "CARRY_OVER",
    Kind.CHOICE,
    "Use verdicts from another image",
    "A verdict counts only on the image on which it was given, or on a copy of that image. With "
    "yes, verdicts from other images count too. With no, they do not. auto follows your answer "
    "in the panel. Without an answer, auto leaves them out, and stops if it is not sure.",
    default="auto",
    choices=("auto", "yes", "no"),
)


CHECKPOINT = Parameter(
    "OUTPUT",
    Kind.OUTPUT_FILE,
    "New model",
    "The file to save the model in.",
    extension="safetensors",
)
REPORT = Parameter(
    "REPORT",
    Kind.OUTPUT_FILE,
    "Report",
    "One web page that needs no other files.",
    optional=True,
    extension="html",
)


EPOCHS = advanced("EPOCHS", Kind.INTEGER, "Epochs", "The most passes over the data.", minimum=1)
CROP_SIZE = advanced(
    "CROP_SIZE",
    Kind.NUMBER,
    "Width of the pictures (m)",
    "For class folders: the ground that each picture shows, so that the model cuts the same from "
    "imagery.",
    minimum=1,
)
CREDIT = advanced(
    "CREDIT",
    Kind.TEXT,
    "Credit and licence",
    "Who made the labelled data, and its licence. It is stored in the model.",
)
SEED = advanced(
    "SEED", Kind.INTEGER, "Random seed", "The same seed repeats a run.", default=0, minimum=0
)


MANY_TILES = 5000
MAX_TILES = advanced(
    "MAX_TILES",
    Kind.INTEGER,
    "Most tiles to download",
    "The limit for each image that is a web service, such as XYZ tiles. 5,000 tiles are about "
    "125 MB.",
    default=MANY_TILES,
    minimum=1,
    in_qgis_only=True,
)


def past_date(parameter: Parameter) -> Any:
    """Declares a field that holds a date, or None where an optional one is left out."""

    def read(values: Values) -> date | None:
        text = str(values[parameter.name] or "")
        if not text.strip() and parameter.optional:
            return None
        if not (day := typed_date(text)):
            raise UserError(
                f"{parameter.name} cannot be '{text}'. Write year-month-day, as in 2021-08-14."
            )
        if day > datetime.now(timezone.utc).date() + timedelta(days=1):  # for any time zone
            raise UserError(f"{parameter.name} is {day}, which is in the future. Check the date.")
        return day

    return Binding((parameter,), read).field()


@dataclass(frozen=True)
class RasterInput:
    """The rasters that make one image, with the user's corrections to what their files say."""

    names: tuple[str, ...]
    bands: tuple[int, ...] = ()
    crs: str | None = None
    phase: str = "post"  # the side of the event that it shows, as in a layer of scenes


def crs_of(layer: Parameter) -> Parameter:
    return advanced(
        f"{layer.name}_CRS",
        Kind.TEXT,
        f"{layer.label}: CRS",
        "Its coordinate system, as in EPSG:32616. Give it if the file has none, or a wrong one.",
    )


def raster(image: Parameter, phase: str = "post") -> Any:
    """Declares a field that holds a RasterInput, or None where an optional image is left out."""
    crs = crs_of(image)
    bands = advanced(
        f"{image.name}_BANDS",
        Kind.TEXT,
        f"{image.label}: bands",
        "Red, green and blue, as in 3,2,1. By default, those that its layer or file names.",
    )

    def read(values: Values) -> RasterInput | None:
        text = str(values[bands.name] or "")
        numbers = tuple(map(int, re.findall(r"\d+", text)))
        if text and (len(numbers) not in (1, 3) or not all(numbers)):
            raise UserError(
                f"{bands.name} cannot be '{text}'. Give three numbers, as in 3,2,1, or one."
            )
        names = values[image.name]
        return RasterInput(tuple(names), numbers, values[crs.name], phase) if names else None

    limits = () if image.name == PRE.name else (MAX_TILES,)  # one for both dates
    return Binding((image, bands, crs, *limits), read).field()


@dataclass(frozen=True)
class ImagePair:
    """The imagery from after the disaster, and perhaps from before it."""

    post: RasterInput = raster(POST)
    pre: RasterInput | None = raster(PRE, "pre")


@dataclass(frozen=True)
class LabelOptions:
    """Where the known grades are, and how to read them."""

    layer: str | None
    field: str | None
    scale: str
    map: str | None
    id: str | None
    unlabelled: str


def labels_for(buildings: str) -> Any:
    """Declares a field of LabelOptions, for the buildings in the parameter of that name."""
    parameters = (
        LABELS,
        replace(LABEL_FIELD, parents=("LABELS", buildings)),
        advanced(
            "LABEL_SCALE",
            Kind.CHOICE,
            "Scale of the labels",
            "Whose scale the labels use. Numbers need it, because UNOSAT's run the other way.",
            default="auto",
            choices=SCALES,
        ),
        advanced(
            "LABEL_MAP",
            Kind.TEXT,
            "Meaning of other labels",
            "The grade for each label or folder name of your own, as in: roof gone=major; not "
            "sure=skip.",
        ),
        advanced(
            "LABEL_ID",
            Kind.TEXT,
            "Join labels by",
            "The id field that the labels share with the buildings, or building_field=label_field.",
        ),
        advanced(
            "UNLABELLED",
            Kind.CHOICE,
            "Buildings without a label",
            "Choose undamaged only if all were inspected and just the damaged ones are listed.",
            default="unknown",
            choices=("unknown", "undamaged"),
        ),
    )
    return Binding(
        parameters, lambda values: LabelOptions(*(values[n.name] for n in parameters))
    ).field()


@dataclass(frozen=True)
class LabelledData:
    """Folders of labelled data, imagery with labels, or both."""

    folders: list[str] | None = argument(DATA)
    post: RasterInput | None = raster(
        replace(
            POST, optional=True, help="With footprints and labels, instead of DATA or beside it."
        )
    )
    pre: RasterInput | None = raster(PRE, "pre")
    footprints: str | None = argument(replace(FOOTPRINTS, optional=True))
    labels: LabelOptions = labels_for("FOOTPRINTS")
