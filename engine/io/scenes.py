"""Turns an image parameter into rasters. A layer of scenes from `imagery` stands for its files."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ...spec.credits import ImageryCredit, listed
from ...spec.dates import date_in
from ...spec.errors import UserError
from ...spec.formats import VECTOR_FORMATS, split_source
from ...spec.shared_parameters import ImagePair, RasterInput
from ...spec.urls import is_web_address
from .rasters.source import RasterSource, is_remote
from .vectors.layers import Layer, read_layer

_FIELDS = ("phase", "proposed", "acquisition", "acquired", "credit", "licence")


@dataclass(frozen=True)
class _Scene:
    """One file of a layer of scenes. Any field but the address may be missing."""

    url: Any
    phase: Any = None
    proposed: Any = None
    acquisition: Any = None
    acquired: Any = None
    credit: Any = None
    licence: Any = None

    @property
    def name(self) -> str:
        day = date_in(str(self.acquired))
        return f"{self.url}#{day}" if day else str(self.url)


def raster_source(given: RasterInput) -> RasterSource:
    """Returns an image's rasters, with the addresses of its scenes in place of their layer."""
    names: list[str] = []
    for name in given.names:
        names += [each.name for each in _scenes(name, given.phase)] or [name]
    return RasterSource(
        tuple(names), given.crs, bands=given.bands, is_pre_event=given.phase == "pre"
    )


def raster_sources(
    post: RasterInput, pre: RasterInput | None
) -> tuple[RasterSource, RasterSource | None]:
    return raster_source(post), raster_source(pre) if pre else None


def imagery_credit(images: ImagePair, given: ImageryCredit) -> ImageryCredit:
    """Returns the credit and the licence that were given, or else those of the layers of scenes."""
    inputs = filter(None, (images.post, images.pre))
    scenes = [each for image in inputs for n in image.names for each in _scenes(n, image.phase)]
    return ImageryCredit(
        given.credit or listed(each.credit for each in scenes),
        given.licence or listed(each.licence for each in scenes),
    )


def _scenes(name: str, phase: str) -> list[_Scene]:
    """Returns the scenes of one acquisition, or nothing if the name is no layer of scenes."""
    layer: Layer | None = None
    if not is_remote(name) and split_source(name)[0].suffix.lower() in VECTOR_FORMATS:
        with suppress(UserError):  # a GeoPackage may hold a raster
            layer = read_layer(name, ["url"], _FIELDS)
    if layer is None:
        return []
    scenes = [_Scene(**dict(zip(layer.columns, row))) for row in zip(*layer.columns.values())]
    scenes = [each for each in scenes if each.phase in (phase, None)]
    if len({each.acquisition for each in scenes}) > 1:
        scenes = [each for each in scenes if each.proposed]
    if len({each.acquisition for each in scenes}) != 1:
        when = "before" if phase == "pre" else "after"
        raise UserError(
            f"'{layer.title}' does not say which scene from {when} the event to use. Select the "
            f"rows of one acquisition whose phase is {phase}, or give their addresses."
        )
    if not all(is_web_address(str(each.url)) for each in scenes):
        raise UserError(
            f"The field url of '{layer.title}' holds something other than HTTP addresses. Give "
            "local files by their paths."
        )
    return scenes
