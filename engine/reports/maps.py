"""The report's two maps: the buildings on the imagery, and the zones by their damage."""

from __future__ import annotations

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import rasterio
import shapely
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path as Outline
from matplotlib.transforms import Affine2D
from rasterio.enums import Resampling

from ...spec.errors import UserError
from ...spec.grades import GRADES
from ...spec.situation import Situation, key_total
from ...spec.style import GRADE_COLOURS, NOT_ASSESSED_COLOUR, SEVERITY_STEPS
from ..geometry.shapes import Shapes
from ..io.photos import data_url
from ..io.rasters.georeferencing import PixelGrid
from ..io.rasters.imagery import Imagery
from ..totals.buildings import KINDS, NOT_ASSESSED, CountedBuildings
from ..types import Floats, Geometries, Indices

_WIDTH_IN, _DPI = 7.4, 200
_MIN_ASPECT, _MAX_ASPECT = 0.45, 0.95  # of the height to the width
_MIN_WIDTH_M, _MAX_OUTLINED_WIDTH_M = 150.0, 2500.0
_MAX_LABELS, _MAX_LETTERS = 25, 24
_DOTS_ACROSS = 300
_JPEG = {"quality": 85, "subsampling": 0}
_MAX_ZONE_VIEW = 4  # times the width of the buildings' map
_INK, _PAPER = "#1c1c1c", "#eeeeea"


@dataclass(frozen=True)
class Map:
    """A picture, and the names to write over it. The browser has fonts for every script."""

    url: str
    labels: list[tuple[str, float, float]]  # with the percentages from the left and from the top


class SituationMaps:
    """Draws in metres east and north of the middle of the assessed buildings."""

    def __init__(self, buildings: CountedBuildings, zones: Shapes, imagery: Imagery | None) -> None:
        self._buildings, self._imagery = buildings, imagery
        lon_lat = buildings.reviewed.lon_lat
        is_framed, self._middle = buildings.is_framed, buildings.middle
        if imagery:
            self._grid = PixelGrid(imagery.crs, imagery.transform, imagery.size_px)
        else:
            self._grid = PixelGrid(
                _local_crs(self._middle), rasterio.Affine.identity(), np.ones(2, int)
            )
        with np.errstate(invalid="ignore"):
            matrix = self._grid.frames(self._middle[None]).inverse().matrices[0]
            self._from_pixels = Affine2D(matrix)
            self._xy = self._metres(lon_lat)
            self._zones = self._polygons(zones, np.arange(len(zones)))
        if imagery and not self._is_on(imagery, lon_lat[is_framed]):
            raise UserError(
                f"The image '{imagery.title}' shows none of the buildings. Give the image that "
                "they were graded from, or leave IMAGE empty."
            )
        self._view = _view(self._xy[is_framed].min(axis=0), self._xy[is_framed].max(axis=0))
        self.has_dots = bool(np.ptp(self._view[:, 0]) > _MAX_OUTLINED_WIDTH_M)
        self._line_width = np.clip(8 / np.sqrt(len(zones)), 0.1, 0.5)

    def of_buildings(self, situation: Situation, named: Sequence[int]) -> Map:
        """Draws each building in the colour of its class, and names the first zones that fit."""
        axes, width_m = _axes(self._view), np.ptp(self._view[:, 0])
        if self._imagery:
            self._draw_image(axes, self._imagery)
        line = {"linewidth": self._line_width, "edgecolor": "#ccc" if self._imagery else "#999"}
        _draw(axes, self._zones, width_m, fill=False, **line)
        colours = np.full(KINDS, NOT_ASSESSED_COLOUR)
        for each in situation["whole"]["classes"]:
            colours[each["grades"]] = GRADE_COLOURS[each["grades"][0]]
        is_in_view = ((self._xy >= self._view[0]) & (self._xy <= self._view[1])).all(axis=1)
        rows, kinds = np.flatnonzero(is_in_view & self._buildings.is_counted), self._buildings.kinds
        if self.has_dots:
            # If the worst were drawn on top, a town with a few ruins would look destroyed.
            rows = np.random.default_rng(0).permutation(rows)
            spots = (self._xy[rows] * _DOTS_ACROSS / width_m).round() @ [1, 2 * _DOTS_ACROSS]
            rows = rows[np.sort(np.unique(spots, return_index=True)[1])]
            size = np.clip(300 / np.sqrt(len(rows)), 2, 4)
            (x, y), fills = self._xy[rows].T, colours[kinds[rows]]
            axes.scatter(x, y, size**2, fills, edgecolors=_INK, linewidths=0.1, zorder=2)
        else:
            for kind in (NOT_ASSESSED, *range(len(GRADES))):
                found = self._polygons(
                    self._buildings.reviewed.footprints, rows[kinds[rows] == kind]
                )
                _draw(axes, found, 0, facecolor=colours[kind], edgecolor=_INK, linewidth=0.25)
        return self._finished(axes, self._view, situation, named)

    def of_zones(self, situation: Situation, named: Sequence[int]) -> Map:
        """Colours each zone as the zone layer does, and names the first zones that fit."""
        bounds = np.nan_to_num(shapely.total_bounds(self._zones)).reshape(2, 2)
        reach = _MAX_ZONE_VIEW * np.ptp(self._view[:, 0]) / 2 * np.array([[-1], [1]])
        view = _view(*bounds.clip(*(self._view.mean(axis=0) + reach)))
        axes, width_m = _axes(view), np.ptp(view[:, 0])
        found = (key_total(each)["share"] for each in situation["zones"])
        shares = [-1 if each is None else each for each in found]
        steps = np.digitize(shares, [each[0] for each in SEVERITY_STEPS]) - 1
        line = {"edgecolor": "#444", "linewidth": self._line_width}
        hatched = {"facecolor": "#ddd", "hatch": "////", "edgecolor": "#999"}
        _draw(axes, self._zones[steps < 0], width_m, **line | hatched)
        for step, (_, _, colour) in enumerate(SEVERITY_STEPS):
            _draw(axes, self._zones[steps == step], width_m, facecolor=colour, **line)
        return self._finished(axes, view, situation, named)

    def _metres(self, lon_lat: Floats) -> Floats:
        return np.asarray(self._from_pixels.transform(self._grid.pixels_at(lon_lat)))

    def _polygons(self, shapes: Shapes, rows: Indices) -> Geometries:
        polygons = shapely.transform(
            shapes.polygons_in_degrees(rows, self._middle[0]), self._metres
        )
        polygons[~np.isfinite(shapely.length(polygons))] = None
        return np.asarray(polygons)

    def _is_on(self, imagery: Imagery, lon_lat: Floats) -> bool:
        pixels = self._grid.pixels_at(lon_lat)
        return bool(((pixels >= 0) & (pixels <= imagery.size_px)).all(axis=1).any())

    def _draw_image(self, axes: Axes, imagery: Imagery) -> None:
        corners = np.array(np.meshgrid(*self._view.T)).reshape(2, -1).T
        pixels = self._from_pixels.inverted().transform(corners)
        low = np.floor(pixels.min(axis=0)).clip(0, imagery.size_px)
        high = np.ceil(pixels.max(axis=0)).clip(0, imagery.size_px)
        step = max(np.ptp(self._view[:, 0]) / (_WIDTH_IN * _DPI) / imagery.pixel_m, 1)
        size = np.ceil((high - low) / step).astype(int)
        colours = imagery.resampled(low, high, size, Resampling.average)
        picture = np.dstack([*colours, colours.any(axis=0) * np.uint8(255)])
        axes.imshow(
            picture,
            extent=(low[0], high[0], high[1], low[1]),
            transform=self._from_pixels + axes.transData,
        )

    def _finished(
        self, axes: Axes, view: Floats, situation: Situation, named: Sequence[int]
    ) -> Map:
        (west, south), (east, north) = view
        axes.set(xlim=(west, east), ylim=(south, north))
        _draw_scale(axes, view)
        visible = shapely.clip_by_rect(self._zones[list(named)], west, south, east, north)
        labels: list[tuple[str, float, float]] = []
        for zone, part in zip(named, visible):
            if part and part.area and len(labels) < _MAX_LABELS:
                x, y = shapely.get_coordinates(part.point_on_surface())[0]
                left, top = 100 * (x - west) / (east - west), 100 * (north - y) / (north - south)
                label = (situation["zones"][zone]["name"], round(left, 1), round(top, 1))
                labels += [label] * (not any(_overlap(label, each) for each in labels))
        picture = io.BytesIO()
        axes.figure.savefig(picture, format="jpeg", dpi=_DPI, pil_kwargs=_JPEG)  # type: ignore[union-attr]
        return Map(data_url(picture.getvalue(), "image/jpeg"), labels)


def _local_crs(lon_lat: Floats) -> str:
    return "+proj=aeqd +lon_0={:.2f} +lat_0={:.2f} +datum=WGS84".format(*lon_lat)


def _view(low: Floats, high: Floats) -> Floats:
    """Returns the two corners of a map that shows this box, with a margin."""
    width, height = (high - low) * 1.06 + 40
    width = max(width, height / _MAX_ASPECT, _MIN_WIDTH_M)
    half = np.array([width, max(height, width * _MIN_ASPECT)]) / 2
    return np.array([(low + high) / 2 - half, (low + high) / 2 + half])


def _axes(view: Floats) -> Axes:
    width, height = np.ptp(view, axis=0)
    figure = Figure(figsize=(_WIDTH_IN, _WIDTH_IN * height / width), facecolor=_PAPER)
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    return axes


def _draw(axes: Axes, polygons: Geometries, width_m: float, **style: Any) -> None:
    """Draws polygons, without the detail that a map of this width cannot show."""
    simple = shapely.simplify(polygons, width_m / (_WIDTH_IN * _DPI), preserve_topology=False)
    rings = shapely.get_rings(shapely.get_parts(shapely.normalize(simple)))
    xy, ring = shapely.get_coordinates(rings, return_index=True)
    if len(xy):
        codes = np.where(np.diff(ring, prepend=-1), Outline.MOVETO, Outline.LINETO)
        axes.add_artist(PathPatch(Outline(xy, codes), **style))


def _draw_scale(axes: Axes, view: Floats) -> None:
    width_m = np.ptp(view[:, 0])
    power = 10 ** np.floor(np.log10(width_m / 5))
    bar_m = max(each * power for each in (1, 2, 5) if each * power <= width_m / 5)
    x, y = view[0] + width_m / 50
    for colour, width in (("white", 4), (_INK, 2)):
        axes.plot([x, x + bar_m], [y, y], color=colour, linewidth=width, solid_capstyle="butt")
    text = f"{bar_m / 1000:g} km" if bar_m >= 1000 else f"{bar_m:g} m"
    box = {"facecolor": "white", "linewidth": 0, "pad": 1.5}
    axes.text(x + bar_m + width_m / 100, y, text, va="center", size=7, bbox=box)


def _overlap(first: tuple[str, float, float], second: tuple[str, float, float]) -> bool:
    """Returns whether two labels may touch. A letter is about 1% of the map's width."""
    letters = sum(min(len(each[0]), _MAX_LETTERS) for each in (first, second))
    return abs(first[1] - second[1]) < letters / 2 + 1 and abs(first[2] - second[2]) < 4.5
