"""What the panel works on. All of it is remembered in the project."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from datetime import date
from itertools import count
from pathlib import Path
from typing import Any, cast

from qgis.core import QgsApplication, QgsMapLayer, QgsProject, QgsSettings, QgsVectorLayer
from qgis.PyQt.QtCore import QObject, QStandardPaths, QSysInfo, pyqtSignal

from ..algorithms.job import Values
from ..spec.dates import date_in
from ..spec.reviews import ReviewFile

_SCOPE = "aftermath"
_PROPERTY = "aftermath/origin"
DEVICE_SETTING, _REVIEWER_SETTING = "aftermath/device", "aftermath/reviewer"
ZONE_TOTALS = "totals"  # the key of the last report's layer
HEATMAP_LAYER = "heat"


@dataclass(frozen=True)
class Origin:
    """How a damage layer was graded."""

    imagery: Values  # as the engine takes it
    model: str
    layer_ids: dict[str, list[str]] = field(default_factory=dict)  # that show POST and PRE
    # In a layer whose gaps were filled: the imagery of the kept grades, by the image's key.
    earlier: dict[str, Values] = field(default_factory=dict)

    @staticmethod
    def of(layer: QgsMapLayer | None) -> Origin | None:
        """Returns the origin of a layer that the panel made, or None."""
        text = layer.customProperty(_PROPERTY) if layer and layer.isValid() else None
        if not text:
            return None
        stored = json.loads(text)
        later_entries = (stored.get(each, {}) for each in ("layer_ids", "earlier"))
        return Origin(stored["imagery"], stored["models"][0], *later_entries)

    def image_layers(self, name: str) -> list[Any]:
        """Returns the project's raster layers that show the image POST or PRE."""
        return list(filter(None, map(QgsProject.instance().mapLayer, self.layer_ids.get(name, []))))

    def attach(self, layer: QgsMapLayer) -> None:
        """Stores it with the layer, in the project."""
        stored = {"imagery": self.imagery, "models": [self.model]}
        stored |= {"layer_ids": self.layer_ids, "earlier": self.earlier}
        layer.setCustomProperty(_PROPERTY, json.dumps(stored))
        QgsProject.instance().setDirty(True)


class Workspace(QObject):
    """The layers, the folder and the review file that the pages share."""

    changed = pyqtSignal()  # the damage layer or the review file
    review_state_changed = pyqtSignal()
    area_changed = pyqtSignal()
    event_date_changed = pyqtSignal()
    images_changed = pyqtSignal()  # her choice of POST or PRE
    has_searched = False  # she has asked a catalog for scenes since the project was opened
    is_regrading = False  # the damage layer is still behind the verdicts
    is_asking = False  # the page Review has a question on the verdicts of another image

    def set_review_state(self, is_regrading: bool, is_asking: bool) -> None:
        if (is_regrading, is_asking) != (self.is_regrading, self.is_asking):
            self.is_regrading, self.is_asking = is_regrading, is_asking
            self.review_state_changed.emit()

    def recall(self, key: str) -> str:
        """Returns the text that the project holds under the key, or an empty text."""
        return str(QgsProject.instance().readEntry(_SCOPE, key)[0])

    def remember(self, key: str, text: str) -> None:
        """Stores a text in the project."""
        if text != self.recall(key):
            QgsProject.instance().writeEntry(_SCOPE, key, text)

    def recall_layer(self, key: str) -> Any:
        """Returns the layer that is remembered under the key, or the first of several."""
        return next(iter(self.recall_layers(key)), None)

    def recall_layers(self, key: str) -> list[Any]:
        """Returns the layers that are remembered under the key, and are still in the project."""
        return list(filter(None, map(QgsProject.instance().mapLayer, self.recall(key).split())))

    def recall_path(self, key: str) -> Path | None:
        text = self.recall(key)
        return Path(text) if text else None

    @property
    def layer(self) -> QgsVectorLayer | None:
        """The damage layer that the pages work on."""
        layer = self.recall_layer("damage")
        return layer if Origin.of(layer) else None

    @property
    def origin(self) -> Origin | None:
        return Origin.of(self.layer)

    def work_on(self, layer: QgsMapLayer | None) -> None:
        """Makes this the damage layer of all pages."""
        self.remember("damage", layer.id() if layer else "")
        self.changed.emit()

    @property
    def area(self) -> QgsVectorLayer | None:
        """The polygons that limit every job."""
        return cast("QgsVectorLayer | None", self.recall_layer("AREA"))

    @area.setter
    def area(self, layer: QgsVectorLayer | None) -> None:
        self.remember("AREA", layer.id() if layer else "")
        self.area_changed.emit()

    @property
    def event_date(self) -> date | None:
        """The day of the disaster."""
        return date_in(self.recall("event_date"))

    @event_date.setter
    def event_date(self, day: date | None) -> None:
        if day != self.event_date:
            self.remember("event_date", day.isoformat() if day else "")
            self.event_date_changed.emit()

    @property
    def folder(self) -> Path:
        """The folder for results: the chosen one, or else the project's."""
        documents = QStandardPaths.writableLocation(
            QStandardPaths.StandardLocation.DocumentsLocation
        )
        usual = QgsProject.instance().homePath() or Path(documents, "Aftermath")
        return self.recall_path("folder") or Path(usual)

    def new_path(self, name: str, *suffixes: str) -> Path:
        """Returns a path with the first suffix, whose name is free with all of the suffixes."""
        self.folder.mkdir(parents=True, exist_ok=True)
        stems = (file_name(name) + (f"-{number}" if number > 1 else "") for number in count(1))
        stem = next(
            n for n in stems if not any((self.folder / (n + each)).exists() for each in suffixes)
        )
        return self.folder / (stem + suffixes[0])

    @property
    def reviews(self) -> ReviewFile | None:
        path = self.recall_path("reviews")
        return ReviewFile(path) if path else None

    @property
    def device(self) -> str:
        return str(QgsSettings().value(DEVICE_SETTING, "auto"))

    @property
    def reviewer(self) -> str:
        """The name that goes with each verdict. It belongs to the computer, not to the project."""
        # A team's laptops often have the same login, and its members must differ.
        usual = f"{QgsApplication.userLoginName()} on {QSysInfo.machineHostName()}"
        return str(QgsSettings().value(_REVIEWER_SETTING, "") or usual)

    def name_reviewer(self, name: str) -> None:
        """Stores the name that goes with each verdict."""
        QgsSettings().setValue(_REVIEWER_SETTING, name.strip())

    @property
    def share(self) -> tuple[int, int]:
        """The reviewer's number, and the size of her team."""
        return int(self.recall("reviewer") or 1), int(self.recall("team") or 1)

    @share.setter
    def share(self, share: tuple[int, int]) -> None:
        self.remember("reviewer", str(share[0]))
        self.remember("team", str(share[1]))

    def arguments(self) -> Values:
        """Returns the arguments of a job that works on the damage layer where it lies."""
        layer, origin, reviews = self.layer, self.origin, self.reviews
        if not (layer and origin):
            return {}
        return {
            **origin.imagery,
            "INPUT": layer.source().partition("|subset=")[0],
            "MODEL": origin.model,
            "REVIEWS": str(reviews.path) if reviews else None,
            "DEVICE": self.device,
        }


def file_name(name: str) -> str:
    """Returns a name that any file system takes."""
    return re.sub(r"[^\w-]+", "-", name).strip("-")[:60] or "image"
