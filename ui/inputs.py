"""What a job of the panel works on, and how Processing takes it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFeatureRequest,
    QgsGeometry,
    QgsProcessingFeatureSourceDefinition,
    QgsProject,
    QgsReferencedGeometry,
    QgsVectorLayer,
)

from ..algorithms.job import Values
from ..spec.credits import listed
from .images import Image
from .layers import AREA_ROLE, role_of

_MADE_FOR_PROPERTY = "aftermath/made_for"
_MAX_UNCOVERED_SHARE = 0.01


@dataclass(frozen=True)
class Inputs:
    """The images are by their role: POST, PRE or both."""

    images: Mapping[str, Image]
    area: QgsVectorLayer | None
    model: str
    buildings: QgsVectorLayer | None = None
    selected_only: bool = False
    adds_detected: bool = False  # buildings that have no outline

    def parameters(self) -> Values:
        """Returns AREA, MODEL and FOOTPRINTS."""
        footprints: Any = self.buildings and self.buildings.id()
        if self.selected_only:
            footprints = QgsProcessingFeatureSourceDefinition(footprints, True)
        return {"AREA": area_parameter(self.area), "MODEL": self.model, "FOOTPRINTS": footprints}

    def credits(self) -> Values:
        """Returns who made a catalog's scenes, and their licences, as parameters of `assess`."""
        scenes = [scene for image in self.images.values() for scene in image.scenes]
        return {
            "IMAGERY_CREDIT": listed(each["credit"] for each in scenes),
            "IMAGERY_LICENCE": listed(each["licence"] for each in scenes),
        }


@dataclass(frozen=True)
class MadeFor:
    """The area in which the panel searched for scenes, or for a layer of buildings."""

    hull: str  # as WKT in longitude and latitude; empty for a whole image

    @staticmethod
    def area(area: QgsVectorLayer | None) -> MadeFor:
        return MadeFor(_hull(area).asWkt(7) if area else "")

    @staticmethod
    def of(layer: QgsVectorLayer) -> MadeFor | None:
        """Returns None for a layer that the panel did not make."""
        hull = layer.customProperty(_MADE_FOR_PROPERTY)
        return MadeFor(hull) if isinstance(hull, str) else None

    def attach(self, layer: QgsVectorLayer) -> None:
        """Stores it with the layer, in the project."""
        layer.setCustomProperty(_MADE_FOR_PROPERTY, self.hull)

    def covers(self, area: QgsVectorLayer) -> bool:
        """Whether nearly all of this area was searched."""
        if not self.hull:
            return True
        wanted = _hull(area)
        rest = wanted.difference(QgsGeometry.fromWkt(self.hull))
        return rest.area() <= _MAX_UNCOVERED_SHARE * wanted.area()


def area_parameter(area: QgsVectorLayer | None) -> str | None:
    """Returns AREA. A drawn area goes by its file, because a new drawing removes its layer."""
    if area is None:
        return None
    return str(area.source() if role_of(area) == AREA_ROLE else area.id())


def as_image(imagery: Values, role: str) -> Values:
    """Renames the parameters of POST or PRE, for a job whose only raster is IMAGE."""
    return {"IMAGE" + name.removeprefix(role): value for name, value in imagery.items()}


def outline(area: QgsVectorLayer) -> QgsReferencedGeometry:
    """Returns the polygons of an area as one shape."""
    shapes = [each.geometry().makeValid() for each in area.getFeatures()]
    return QgsReferencedGeometry(QgsGeometry.unaryUnion(shapes), area.crs())


def _hull(area: QgsVectorLayer) -> QgsGeometry:
    """Returns a shape with few corners around an area, in longitude and latitude."""
    lon_lat, request = QgsCoordinateReferenceSystem("EPSG:4326"), QgsFeatureRequest()
    request.setDestinationCrs(lon_lat, QgsProject.instance().transformContext())
    shapes = [each.geometry() for each in area.getFeatures(request) if each.hasGeometry()]
    return QgsGeometry.collectGeometry(shapes).convexHull()
