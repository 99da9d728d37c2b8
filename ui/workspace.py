"""What the panel works on. All of it is remembered in the project."""

from __future__ import annotations

import json
import re
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path
from typing import Any

from qgis.core import QgsMapLayer, QgsProject, QgsSettings, QgsVectorLayer
from qgis.PyQt.QtCore import QObject, QStandardPaths, pyqtSignal

from ..algorithms.job import Values
from ..spec.reviews import ReviewFile

_SCOPE = "aftermath"
_PROPERTY = "aftermath/origin"
DEVICE_SETTING = "aftermath/device"


@dataclass(frozen=True)
class Origin:
    """How a damage layer was graded."""

    imagery: dict[str, str]  # as the engine takes it
    models: list[str]  # the first is the analyst's choice; each later one is adapted from it

    @staticmethod
    def of(layer: QgsMapLayer | None) -> Origin | None:
        text = layer.customProperty(_PROPERTY) if layer and layer.isValid() else None
        return Origin(**json.loads(text)) if text else None

    def attach(self, layer: QgsMapLayer) -> None:
        layer.setCustomProperty(_PROPERTY, json.dumps(asdict(self)))
        QgsProject.instance().setDirty(True)


class Workspace(QObject):
    changed = pyqtSignal()  # the damage layer, its model or the review file

    def recall(self, key: str) -> str:
        return str(QgsProject.instance().readEntry(_SCOPE, key)[0])

    def remember(self, key: str, text: str) -> None:
        if text != self.recall(key):
            QgsProject.instance().writeEntry(_SCOPE, key, text)

    def recall_layer(self, key: str) -> Any:
        return QgsProject.instance().mapLayer(self.recall(key))

    def recall_path(self, key: str) -> Path | None:
        text = self.recall(key)
        return Path(text) if text else None

    @property
    def layer(self) -> QgsVectorLayer | None:
        layer = self.recall_layer("damage")
        return layer if Origin.of(layer) else None

    @property
    def origin(self) -> Origin | None:
        return Origin.of(self.layer)

    def work_on(self, layer: QgsMapLayer | None) -> None:
        self.remember("damage", layer.id() if layer else "")
        self.changed.emit()

    @property
    def folder(self) -> Path:
        documents = QStandardPaths.writableLocation(
            QStandardPaths.StandardLocation.DocumentsLocation
        )
        usual = QgsProject.instance().homePath() or Path(documents, "Aftermath")
        return self.recall_path("folder") or Path(usual)

    def new_path(self, name: str, *suffixes: str) -> Path:
        """One that no earlier result has, with any of these suffixes. It has the first."""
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

    def arguments(self) -> Values:
        """For a job on the damage layer where it lies."""
        layer, origin, reviews = self.layer, self.origin, self.reviews
        if not (layer and origin):
            return {}
        return {
            **origin.imagery,
            "INPUT": layer.source().partition("|subset=")[0],
            "MODEL": origin.models[-1],
            "REVIEWS": str(reviews.path) if reviews else None,
            "DEVICE": self.device,
        }


def file_name(name: str) -> str:
    return re.sub(r"[^\w-]+", "-", name).strip("-")[:60] or "image"


def add_on_top(layer: QgsMapLayer) -> None:
    """Wherever the layer list's cursor is, a result must not lie under the imagery."""
    QgsProject.instance().addMapLayer(layer, addToLegend=False)
    QgsProject.instance().layerTreeRoot().insertLayer(0, layer)
