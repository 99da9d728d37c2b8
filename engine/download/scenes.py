"""Reads what a STAC item says about its image. Catalogs differ in where they say it."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from ..geometry.shapes import repaired
from .area import split_at_antimeridian
from .documents import Document, Record, array, first_number, first_text, record, records
from .stac import Item, bbox_shape

_METRES_PER_DEGREE = 111_200
_MIN_GSD_M = 0.001  # OpenAerialMap gives some in degrees, which are then smaller than this
_VISUAL = {"visual", "image", "rgb", "ortho"}
_PHOTOGRAPHS = (None, "visual", "multispectral")  # of OpenAerialMap's product types
_NOT_THE_IMAGE = re.compile("thumbnail|overview|preview|metadata|mask|cloud|udm|elevation|dsm|dem")
_VAGUE_LICENCES = ("proprietary", "various", "other")


@dataclass(frozen=True)
class Scene:
    """One image file of a catalog."""

    id: str
    url: str
    outline: BaseGeometry  # in degrees
    start: datetime
    end: datetime
    is_date_estimated: bool = False
    stated_phase: str | None = None
    strip: str | None = None  # the provider's own id of the acquisition
    platform: str | None = None
    gsd_m: float | None = None
    cloud: float | None = None
    off_nadir: float | None = None
    size_mb: float | None = None
    title: str | None = None
    licence: str | None = None
    credit: str | None = None
    thumbnail: str | None = None


def read_scene(item: Item) -> Scene | None:
    """Returns None unless the item has a place, a date, and an optical GeoTIFF on the web."""
    document, content = item.document, item.document.content
    properties = record(content.get("properties"))
    assets = {name: record(each) for name, each in record(content.get("assets")).items()}
    image, outline = _image_asset(assets), _outline(content)
    start, end = (
        _time(properties.get(each)) or _time(properties.get("datetime"))
        for each in ("start_datetime", "end_datetime")
    )
    is_radar = any(name.startswith("sar:") for name in properties)
    is_optical = not is_radar and properties.get("oam:product_type") in _PHOTOGRAPHS
    if not (is_optical and outline and start and end and (url := _address(document, image))):
        return None
    facts, holders = properties | image, (properties, content, *item.parents)
    previews = [each for name, each in assets.items() if "thumbnail" in _labels(name, each)]
    size = first_number(image.get("file:size"))
    return Scene(
        id=first_text(content.get("id")) or url,
        url=url,
        outline=outline,
        start=start,
        end=end,
        is_date_estimated=facts.get("oam:acquisition_time_estimated") is True,
        stated_phase=first_text(facts.get("phase")),
        strip=first_text(facts.get("catalog_id"), facts.get("pl:strip_id")),
        platform=first_text(*map(facts.get, ("platform", "vehicle_name", "oam:platform_type"))),
        gsd_m=_gsd_m(facts),
        cloud=first_number(*map(facts.get, ("eo:cloud_cover", "tile:clouds_percent")), maximum=100),
        off_nadir=first_number(facts.get("view:off_nadir"), maximum=90),
        size_mb=size and round(size / 1e6, 1),
        title=first_text(properties.get("title"), content.get("id")),
        licence=_licence(holders),
        credit=_credit(holders),
        thumbnail=_address(document, previews[0]) if previews else None,
    )


def _labels(name: str, asset: Record) -> set[str]:
    return {str(each).lower() for each in (name, *array(asset.get("roles")))}


def _image_asset(assets: dict[str, Record]) -> Record:
    """Returns the GeoTIFF in true colour, or else the one that has all the bands."""
    geotiffs = {
        name: each
        for name, each in assets.items()
        if re.search(r"tiff|\.tif(\?|$)", str(each.get("type") or each.get("href")).lower())
        and not any(map(_NOT_THE_IMAGE.search, _labels(name, each)))
    }
    visual = [each for name, each in geotiffs.items() if _VISUAL & _labels(name, each)]
    coloured = [n for n in geotiffs.values() if len(array(n.get("eo:bands", n.get("bands")))) > 2]
    only = list(geotiffs.values()) if len(geotiffs) == 1 else []
    return [*visual, *coloured, *only, {}][0]


def _address(document: Document, asset: Record) -> str | None:
    alternates = map(record, record(asset.get("alternate")).values())
    return next(filter(None, map(document.web_address, (asset, *alternates))), None)


def _outline(content: Record) -> BaseGeometry | None:
    shape: BaseGeometry | None = shapely.from_geojson(
        json.dumps(content.get("geometry")), on_invalid="ignore"
    )
    if shapely.get_dimensions(shape) != 2:
        shape = bbox_shape(content.get("bbox"))
    if shape is None or not (abs(shapely.bounds(shape)) <= 360).all():
        return None
    parts = shapely.get_parts(shape)
    west, _, east, _ = shapely.bounds(parts).T
    is_torn = (west < -170) & (east > 170)  # it would lie around the whole world
    parts[is_torn] = shapely.transform(parts[is_torn], lambda xy: np.c_[xy[:, 0] % 360, xy[:, 1]])
    whole = shapely.union_all(shapely.buffer(repaired(parts), 0))
    return split_at_antimeridian(shapely.force_2d(whole)) if whole else None


def _time(value: object) -> datetime | None:
    with suppress(ValueError, OverflowError):
        time = datetime.fromisoformat(str(value).upper())
        return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)
    return None


def _gsd_m(facts: Record) -> float | None:
    pixel_width = array(facts.get("proj:transform"))[:1]
    gsd = first_number(facts.get("gsd") or None, facts.get("pan_gsd"), *pixel_width)
    return round(gsd * _METRES_PER_DEGREE if gsd < _MIN_GSD_M else gsd, 3) if gsd else None


def _licence(holders: tuple[Record, ...]) -> str | None:
    """The nearest licence holds, unless it only says to look elsewhere."""
    named = [text for each in holders if (text := first_text(each.get("license")))]
    return min(named, key=lambda each: each.lower() in _VAGUE_LICENCES, default=None)


def _credit(holders: tuple[Record, ...]) -> str | None:
    for each in holders:
        makers = [
            provider.get("name")
            for provider in records(each.get("providers"))
            if {"producer", "licensor"} & _labels("", provider) or "roles" not in provider
        ]
        if name := first_text(each.get("oam:producer_name"), each.get("provider"), *makers):
            return name
    return None
