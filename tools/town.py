"""A small drawn town, before and after a tornado, for the demo and the tests."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyogrio.raw
import rasterio
import shapely
from numpy.typing import ArrayLike, NDArray
from rasterio.transform import from_origin

from .canvas import Canvas, Colour, Points

CRS = "EPSG:32616"
WEST, NORTH = 500_000.0, 3_340_000.0
PIXEL_M = 0.5
WIDTH_M, HEIGHT_M = 420, 280
STREET_YS = (36, 106, 176, 246)
AVENUE_XS = (118, 292)

ROOFS = ((118, 116, 116), (150, 146, 140), (92, 90, 94), (136, 112, 98), (186, 186, 182))
DEBRIS = ((176, 168, 152), (140, 124, 104), (70, 64, 60), (204, 200, 192), (112, 106, 100))
ASPHALT, CONCRETE, SHADOW = (116, 116, 114), (166, 162, 150), (22, 28, 34)
TARP, TIMBER, ASH = (58, 104, 176), (168, 144, 112), (142, 136, 128)
SHADOW_M = np.array([-1.1, -1.6])


@dataclass(frozen=True)
class Town:
    pre: Path
    post: Path
    footprints: Path  # with the fields `address` and `drawn`, the grade that was drawn


@dataclass(frozen=True)
class House:
    centre: Points
    half_size: Points
    angle: float
    roof: Colour
    grade: int

    def place(self, points: ArrayLike) -> Points:
        """From the house's own axes, where its walls are at -1 and 1, to the town's."""
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        turned = (np.asarray(points) * self.half_size) @ [[cos, sin], [-sin, cos]]
        return np.asarray(self.centre + turned)

    def patch(self, x: float, y: float, half_width: float, half_depth: float) -> Points:
        corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
        return self.place(corners * (half_width, half_depth) + (x, y))

    @property
    def outline(self) -> Points:
        return self.patch(0, 0, 1, 1)


def draw_town(folder: Path, seed: int = 0) -> Town:
    """Write the town's imagery and footprints. The last houses of each street are off the image."""
    random = np.random.default_rng(seed)
    houses = _plan_houses(random)
    folder.mkdir(parents=True, exist_ok=True)
    town = Town(folder / "pre.tif", folder / "post.tif", folder / "buildings.gpkg")
    _write_image(town.pre, _draw(houses, seed, damaged=False), "2024-03-02")
    _write_image(town.post, _draw(houses, seed, damaged=True), "2024-05-11")
    _write_footprints(town.footprints, houses)
    return town


def _street_y(street: float, x: float) -> float:
    return street + 5 * math.sin(x / 70 + street / 90)


def _storm(x: float, y: float) -> float:
    """How hard the tornado struck here: about 3 on its track, and under 0 far from it."""
    return 3.7 - abs(y - 225 + 0.42 * x) / 24


def _plan_houses(random: np.random.Generator) -> list[House]:
    houses = []
    for street in STREET_YS:
        for side in (-1, 1):
            for x in range(16, WIDTH_M + 25, 26):
                if min(abs(x - avenue) for avenue in AVENUE_XS) < 13:
                    continue
                y = _street_y(street, x) + side * random.uniform(15, 18)
                slope = _street_y(street, x + 0.5) - _street_y(street, x - 0.5)
                houses.append(
                    House(
                        centre=np.array([x + random.uniform(-2, 2), y]),
                        half_size=random.uniform((6.5, 4.6), (9, 6.4)),
                        angle=math.atan(slope) + (side < 0) * math.pi + random.normal(0, 0.04),
                        roof=random.choice(ROOFS) + random.normal(0, 3, 3),
                        grade=int(np.clip(_storm(x, y) + random.normal(0, 0.4), 0, 3)),
                    )
                )
    return houses


def _draw(houses: list[House], seed: int, *, damaged: bool) -> NDArray[np.uint8]:
    # What both dates show comes from one generator, and what differs from another.
    lasting, passing = np.random.default_rng([seed, 0]), np.random.default_rng([seed, 1, damaged])
    canvas = Canvas(WIDTH_M, HEIGHT_M, PIXEL_M)
    canvas.cover((74, 92, 62), (132, 126, 98), lasting)
    _draw_roads(canvas, houses)
    if damaged:
        _draw_track(canvas, passing)
    for house in houses:
        if damaged and house.grade == 3:
            _draw_ruin(canvas, house, passing)
        else:
            _draw_roof(canvas, house)
            if damaged and house.grade:
                _draw_roof_damage(canvas, house, passing)
    for centre in _plan_trees(houses, lasting):
        _draw_tree(canvas, centre, _storm(*centre) if damaged else 0, lasting)
    return canvas.photograph(passing)


def _draw_roads(canvas: Canvas, houses: list[House]) -> None:
    for house in houses:
        canvas.line(house.place([(0.6, 0), (0.6, -16 / house.half_size[1])]), 3.2, CONCRETE)
    for street in STREET_YS:
        xs = range(-10, WIDTH_M + 20, 10)
        canvas.line(np.array([(x, _street_y(street, x)) for x in xs]), 7, ASPHALT)
    for avenue in AVENUE_XS:
        canvas.line(np.array([(avenue, 0), (avenue, HEIGHT_M)]), 8, ASPHALT)


def _draw_track(canvas: Canvas, random: np.random.Generator) -> None:
    for centre in random.uniform((0, 0), (WIDTH_M, HEIGHT_M), (5000, 2)):
        if _storm(*centre) > random.uniform(1, 4):
            canvas.disc(centre, random.uniform(2, 6), (126, 114, 94), opacity=0.3)
            _scatter(canvas, centre + random.normal(0, 4, (2, 2)), random)


def _draw_roof(canvas: Canvas, house: House) -> None:
    canvas.polygon(house.outline + SHADOW_M, SHADOW, opacity=0.75)
    ridge = 1 - 0.8 * house.half_size[1] / house.half_size[0]
    faces = {
        math.pi / 2: [(-1, 1), (1, 1), (ridge, 0), (-ridge, 0)],
        -math.pi / 2: [(-1, -1), (1, -1), (ridge, 0), (-ridge, 0)],
        0: [(1, -1), (1, 1), (ridge, 0)],
        math.pi: [(-1, -1), (-1, 1), (-ridge, 0)],
    }
    for facing, corners in faces.items():
        sunlight = 1 + 0.17 * math.cos(house.angle + facing - 1)
        canvas.polygon(house.place(corners), np.multiply(house.roof, sunlight))


def _draw_roof_damage(canvas: Canvas, house: House, random: np.random.Generator) -> None:
    if house.grade == 1:
        for colour in (TIMBER, TARP):
            x, y = random.uniform(-0.55, 0.55, 2)
            canvas.polygon(house.patch(x, y, *random.uniform(0.2, 0.4, 2)), colour, opacity=0.9)
        _scatter(canvas, house.place(random.normal(0, 1.2, (14, 2))), random)
        return
    end = random.choice((-0.45, 0.45))
    canvas.polygon(house.patch(end, 0, 0.55, 0.9) + random.normal(0, 0.7, (4, 2)), TIMBER)
    for x, y in random.normal((end, 0), (0.25, 0.4), (4, 2)):
        canvas.polygon(house.patch(x, y, 0.15, 0.22) + random.normal(0, 0.5, (4, 2)), SHADOW, 0.8)
    _scatter(canvas, house.place(random.normal((end, 0), (0.6, 0.9), (90, 2))), random)


def _draw_ruin(canvas: Canvas, house: House, random: np.random.Generator) -> None:
    for centre in house.place(random.normal(0, 0.65, (24, 2))):
        canvas.disc(centre, random.uniform(2, 5), ASH, opacity=0.45)
    _scatter(canvas, house.place(random.normal(0, 0.85, (380, 2))), random)


def _scatter(canvas: Canvas, centres: Points, random: np.random.Generator) -> None:
    for centre in centres:
        canvas.polygon(
            centre + random.normal(0, 0.65, (4, 2)), DEBRIS[random.integers(len(DEBRIS))]
        )


def _plan_trees(houses: list[House], random: np.random.Generator) -> list[Points]:
    buildings = shapely.MultiPolygon([shapely.Polygon(house.outline) for house in houses])
    return [
        np.array([x, y])
        for x, y in random.uniform((0, 0), (WIDTH_M, HEIGHT_M), (1500, 2))
        if buildings.distance(shapely.Point(x, y)) > 4
        and min(abs(y - _street_y(street, x)) for street in STREET_YS) > 8
        and min(abs(x - avenue) for avenue in AVENUE_XS) > 8
    ]


def _draw_tree(canvas: Canvas, centre: Points, storm: float, random: np.random.Generator) -> None:
    radius = random.uniform(2, 4.5)
    boughs = centre + random.normal(0, radius / 2.4, (14, 2))
    shades = np.sort(random.uniform(0.7, 1.35, len(boughs)))
    if storm > 2:
        for bough in boughs[:5]:
            canvas.line(np.array([centre, bough + np.array([4, -2])]), 0.5, (84, 74, 60))
        return
    canvas.disc(centre + 1.4 * SHADOW_M, radius, SHADOW, opacity=0.6)
    leaves = (72, 76, 54) if storm > 1 else (48, 68, 46)
    for bough, shade in zip(boughs, shades):
        canvas.disc(bough, radius / 2.4, np.multiply(leaves, shade))


def _write_image(path: Path, pixels: NDArray[np.uint8], taken: str) -> None:
    height, width, bands = pixels.shape
    with rasterio.open(
        path,
        "w",
        driver="GTiff",
        width=width,
        height=height,
        count=bands,
        dtype="uint8",
        crs=CRS,
        transform=from_origin(WEST, NORTH, PIXEL_M, PIXEL_M),
        tiled=True,
        compress="deflate",
    ) as raster:
        raster.write(pixels.transpose(2, 0, 1))
        raster.update_tags(ACQUISITION_DATE=taken)


def _write_footprints(path: Path, houses: list[House]) -> None:
    outlines = np.array([house.outline for house in houses]) * (1, -1) + (WEST, NORTH)
    addresses = [f"{number} Drawn Street" for number in range(1, len(houses) + 1)]
    pyogrio.raw.write(
        str(path),
        shapely.to_wkb(shapely.polygons(outlines)),
        [np.array(addresses, dtype=object), np.array([house.grade for house in houses])],
        ["address", "drawn"],
        geometry_type="Polygon",
        crs=CRS,
    )
