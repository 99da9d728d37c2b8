"""The image of one date, as she chose it: layers of the project, or scenes from a catalog."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from qgis.core import QgsRasterLayer

from ..algorithms.rasters import is_plain_raster
from ..spec.dates import date_in
from ..spec.jobs.imagery import Acquisition
from ..spec.urls import is_web_address
from .workspace import Workspace

_NONE, _CATALOG = "none", "catalog"


@dataclass(frozen=True)
class Image:
    """QGIS never opens a catalog's addresses. Only the engine does, and only as GeoTIFF."""

    layers: Sequence[QgsRasterLayer] = ()
    scenes: Sequence[Acquisition] = ()
    searched_area: str = ""  # of scenes, as `MadeFor.hull`: they lack their files elsewhere

    def __bool__(self) -> bool:
        return bool(self.layers or self.scenes)

    @property
    def web_files(self) -> list[str]:
        """Its files that the engine reads from a web server. A scene's address carries its date."""
        own = [each.source() for each in self.layers if is_plain_raster(each)]
        return [f"{url}#{day_of(each)}" for each in self.scenes for url in each["urls"]] or [
            each for each in own if is_web_address(each.removeprefix("/vsicurl/"))
        ]

    @property
    def title(self) -> str:
        """A short name, which holds none of a catalog's own words."""
        if self.layers:
            return str(self.layers[0].name())
        days = sorted({str(day_of(each)) for each in self.scenes})
        return " to ".join(dict.fromkeys(days[:1] + days[-1:]))


def day_of(scene: Acquisition) -> date:
    """Returns the day on which a scene was taken."""
    return date_in(scene["acquired"]) or date.min


def found_image(workspace: Workspace, name: str) -> Image:
    """Returns the scenes that she last took from a catalog for POST or PRE."""
    scenes = json.loads(workspace.recall(f"{name}_SCENES") or "[]")
    return Image((), scenes, workspace.recall(f"{name}_SCENES_AREA"))


def recall_image(workspace: Workspace, name: str, guessed: QgsRasterLayer | None = None) -> Image:
    """Returns her choice for POST or PRE, or else the guess."""
    chosen = workspace.recall(name)
    if chosen == _CATALOG:
        return found_image(workspace, name)
    layers = workspace.recall_layers(name)
    return Image(layers if layers or chosen == _NONE or not guessed else [guessed])


def remember_image(workspace: Workspace, name: str, image: Image) -> None:
    """Stores her choice for POST or PRE in the project."""
    if image.scenes:
        workspace.remember(f"{name}_SCENES", json.dumps(image.scenes))
        workspace.remember(f"{name}_SCENES_AREA", image.searched_area)
    ids = " ".join(each.id() for each in image.layers)
    workspace.remember(name, _CATALOG if image.scenes else ids or _NONE)
    workspace.images_changed.emit()
