import numpy as np
import pytest
import shapely
from pyproj import CRS

from aftermath.engine.geometry.areas import Area
from aftermath.engine.geometry.shapes import Shapes


def points(*lon_lat):
    return Shapes(shapely.to_wkb(shapely.points(lon_lat)), CRS(4326), "points")


def test_an_area_across_the_antimeridian_stays_small():
    area = Area(shapely.to_wkb([shapely.box(810e3, 8130e3, 830e3, 8150e3)]), CRS(32760), "Fiji")
    assert area.in_degrees.area == pytest.approx(0.034, rel=0.05)
    inside = area.contains(points((179.97, -16.8), (-179.97, -16.8), (0, -16.8), (179, -16.8)))
    assert inside.tolist() == [True, True, False, False]


def test_holes_overlaps_and_stray_points_of_an_area():
    ring = shapely.box(0, 0, 3, 3).difference(shapely.box(1, 1, 2, 2))
    shapes = [ring, shapely.box(2.5, 0, 4, 1), shapely.Point(9, 9), None]
    area = Area(shapely.to_wkb(np.array(shapes)), CRS(4326), "area")
    inside = area.contains(points((0.5, 0.5), (1.5, 1.5), (3.5, 0.5), (9, 9)))
    assert inside.tolist() == [True, False, True, False]
    assert shapely.from_wkt(area.wkt).area == pytest.approx(9)
    assert len(area.wkt) < 200
