"""A parameter of a job. The toolbox and the command line are both built from these."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from .errors import UserError


class Kind(Enum):
    """What a parameter holds, and so what the engine receives for it."""

    RASTER = auto()  # a name that GDAL opens
    RASTERS = auto()  # a list of such names or of folders, which are read as one image
    FEATURES = auto()  # a vector file, perhaps with "|layername=…"
    LAYER = auto()  # a RASTER, FEATURES, or a number that stands for the same value everywhere
    AREA = auto()  # FEATURES that are polygons, or an extent that `as_extent` reads
    FIELD = auto()  # a field of the first of `Parameter.parents` that is given
    MODEL = auto()  # a checkpoint's path, or a bundled name
    DATA = auto()  # a list of folders of labelled data
    FILE = auto()
    FOLDER = auto()
    CHOICE = auto()  # one of `Parameter.choices`
    INTEGER = auto()
    NUMBER = auto()
    TEXT = auto()
    LIST = auto()  # plain values, which only the panel can give
    OUTPUT_LAYER = auto()  # a vector file; a GeoPackage perhaps with "|layername=…"
    OUTPUT_RASTER = auto()
    OUTPUT_FILE = auto()
    OUTPUT_FOLDER = auto()


@dataclass(frozen=True)
class Parameter:
    """One input or output, with its help and the values that it allows."""

    name: str
    kind: Kind
    label: str
    help: str
    default: str | float | None = None
    optional: bool = False
    advanced: bool = False
    choices: tuple[str, ...] = ()
    bundled: tuple[str, ...] = ()  # of a MODEL: the bundled models that fit, for its list
    minimum: float | None = None
    parents: tuple[str, ...] = ()  # the layers whose field it names, which a TEXT may do too
    in_qgis_only: bool = False  # the command line does not offer it
    by_default: bool = False  # of an optional OUTPUT_LAYER: the toolbox asks for it at first
    extension: str = ""  # without the dot: of a FILE or OUTPUT_FILE, or one more of an OUTPUT_LAYER

    @property
    def option(self) -> str:
        """Its name on the command line."""
        return "--" + self.name.lower().replace("_", "-")

    @property
    def required(self) -> bool:
        return not self.optional and self.default is None

    def checked(self, value: Any) -> Any:
        """Returns the value, or the default if it is empty. Refuses one that is not allowed."""
        if value is None or value in ("", []):
            if self.required:
                raise UserError(f"{self.name} is missing. Give the {self.label.lower()}.")
            return self.default
        if self.kind is Kind.RASTERS:
            return list(value) if isinstance(value, (list, tuple)) else [value]
        if self.kind is Kind.CHOICE:
            value = str(value).strip().lower()
            value = {"true": "yes", "false": "no"}.get(value, value)
            if value not in self.choices:
                choices = ", ".join(self.choices)
                raise UserError(f"{self.name} cannot be '{value}'. Choose one of: {choices}.")
        if self.minimum is not None and not value >= self.minimum:
            raise UserError(f"{self.name} is {value}. Give {self.minimum:g} or more.")
        return value


def as_number(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError):
        return None


def as_extent(text: str) -> tuple[float, float, float, float, str] | None:
    """Reads "west,east,south,north [CRS]", as QGIS writes an extent. The CRS may be empty."""
    numbers, _, crs = text.partition("[")
    try:
        west, east, south, north = map(float, numbers.split(","))
    except ValueError:
        return None
    return west, east, south, north, crs.strip(" ]")
