"""Searches a catalog, and shows its scenes from before and after the event."""

from __future__ import annotations

from datetime import date
from functools import partial
from itertools import zip_longest
from pathlib import Path

from qgis.core import QgsProcessingUtils, QgsSettings
from qgis.PyQt.QtCore import Qt, QTimer
from qgis.PyQt.QtGui import QPixmap
from qgis.PyQt.QtWidgets import (
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QGridLayout,
    QInputDialog,
    QLabel,
    QListWidgetItem,
    QVBoxLayout,
    QWidget,
)

from ...algorithms.job import Values
from ...spec.jobs.downloads import CLIP, ESTIMATE
from ...spec.jobs.imagery import FIND_IMAGERY, Acquisition
from ...spec.services import CATALOGS, OPENAERIALMAP
from ...spec.urls import without_secrets
from ..downloads import size_text
from ..images import Image, day_of, recall_image, remember_image
from ..inputs import MadeFor, area_parameter
from ..run_bar import RunBar
from ..tasks import Runner
from ..widgets import button, narrow, row, text_label
from ..workspace import Workspace
from .scene_list import PREVIEW_PX, SceneItem, SceneList

CATALOG_SETTING = "aftermath/catalog"
MAX_PREVIEW_FILES = 40  # each costs some requests; as many of Maxar's cover about 1,000 km²
_ANOTHER_CATALOG = "Another STAC catalog…"
_TITLES = {"PRE": "Before the disaster", "POST": "After the disaster"}


class SceneDialog(QDialog):
    """It searches at once. Previews are fetched only for the scenes that she can see."""

    def __init__(self, parent: QWidget, workspace: Workspace, event: date) -> None:
        super().__init__(parent)
        self.setWindowTitle("Find images")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._workspace, self._event = workspace, event
        self._area, self._made_for = area_parameter(workspace.area), MadeFor.area(workspace.area)
        self.catalog, self.run, self._previews = narrow(QComboBox()), RunBar(), Runner(self)
        self.again = button("Search again", self._search)
        self.lists, self.summary = {role: SceneList() for role in _TITLES}, text_label()
        standard = QDialogButtonBox.StandardButton
        self.buttons = QDialogButtonBox(standard.Ok | standard.Cancel)
        self.use = self.buttons.button(standard.Ok)
        self.use.setText("Use these images")
        self._lay_out()

        self._previewed: SceneItem | None = None
        self._soon = QTimer(self, singleShot=True, interval=150, timeout=self._preview_next)
        self.catalog.activated.connect(self._choose_catalog)
        self.buttons.accepted.connect(self.accept)
        self.buttons.rejected.connect(self.reject)
        self._previews.ended.connect(self._note_failure)
        for each in self.lists.values():
            each.itemSelectionChanged.connect(self._summarize)
            each.verticalScrollBar().valueChanged.connect(self._preview_soon)
        self._search()

    def _lay_out(self) -> None:
        top, grid = row(QLabel("Catalog"), self.catalog, self.again), QGridLayout()
        top.setStretch(1, 1)
        self.again.setAutoDefault(False)
        for column, (role, title) in enumerate(_TITLES.items()):
            grid.addWidget(QLabel(f"<b>{title}</b>"), 0, column)
            grid.addWidget(self.lists[role], 1, column)
            self.lists[role].setAccessibleName(title)
        bottom = row(self.summary, self.buttons)
        bottom.setStretch(0, 1)
        layout = QVBoxLayout(self)
        layout.addLayout(top)
        layout.addWidget(self.run)
        layout.addLayout(grid, stretch=1)
        layout.addLayout(bottom)
        self.resize(940, 560)

    def done(self, result: int) -> None:
        """Stops all requests. If she accepted, her choice becomes the panel's."""
        self._soon.blockSignals(True)
        self.run.runner.cancel()
        self._previews.cancel()
        if result == QDialog.DialogCode.Accepted:
            self._workspace.has_searched = True
            for role, each in self.lists.items():
                scenes = [item.scene for item in each.chosen()]
                if scenes or recall_image(self._workspace, role).scenes:  # her own layers stay
                    remember_image(self._workspace, role, Image((), scenes, self._made_for.hull))
        super().done(result)

    def _choose_catalog(self) -> None:
        catalog = (
            self.catalog.currentData()
            or QInputDialog.getText(
                self, _ANOTHER_CATALOG, "The address of a STAC API, or of a catalog.json:"
            )[0].strip()
        )
        if catalog:
            QgsSettings().setValue(CATALOG_SETTING, catalog)
            self._search()
        else:
            self._list_catalogs()

    def _list_catalogs(self) -> None:
        chosen = str(QgsSettings().value(CATALOG_SETTING, OPENAERIALMAP.name))
        self.catalog.clear()
        for name in dict.fromkeys([*CATALOGS, chosen]):
            title = CATALOGS[name].title if name in CATALOGS else without_secrets(name)
            self.catalog.addItem(title, name)
        self.catalog.addItem(_ANOTHER_CATALOG, "")
        self.catalog.setCurrentIndex(self.catalog.findData(chosen))

    def _search(self) -> None:
        self._list_catalogs()
        self._previews.cancel()
        for each in self.lists.values():
            each.clear()
        self._summarize()
        parameters = {
            "AREA": self._area,
            "EVENT_DATE": self._event.isoformat(),
            "CATALOG": self.catalog.currentData(),
            "OUTPUT": QgsProcessingUtils.generateTempFilename("scenes.gpkg"),
        }
        self.run.runner.algorithm(FIND_IMAGERY, parameters, self._show)

    def _show(self, results: Values) -> None:
        for role, scene_list in self.lists.items():
            scenes = [each for each in results["acquisitions"] if each["phase"] == role.lower()]
            scene_list.show_scenes(scenes, self._event, *self._proposal(role, scenes))
            QListWidgetItem("None of these" if scenes else "This catalog has none.", scene_list)
        self._summarize()
        self._preview_soon()

    def _proposal(self, role: str, scenes: list[Acquisition]) -> tuple[dict[str, str], list[str]]:
        """Returns the scenes' marks, and those to select. For a map, that is the best later one."""
        marks = {each["acquisition"]: "Proposed" for each in scenes if each["proposed"]}
        origin = self._workspace.origin
        graded = set(origin.imagery.get(role, ())) if origin else set()
        used = [each for each in scenes if graded & set(Image(scenes=[each]).web_files)]
        if not used:
            return marks, list(marks)
        marks = {each["acquisition"]: "In your map" for each in used}
        later = [
            each for each in scenes if role == "POST" and day_of(each) > max(map(day_of, used))
        ]
        chosen = [each["acquisition"] for each in later[:1] or used]
        return marks | {each["acquisition"]: "Later" for each in later}, chosen

    def _summarize(self) -> None:
        before, after = (each.chosen() for each in self.lists.values())
        self.use.setEnabled(bool(before or after))
        sizes, parts = [each.size_bytes for each in (*before, *after)], []
        if sizes and None not in sizes:
            size = size_text(sum(filter(None, sizes)))
            parts.append(f"To download for the whole area: {size}.")
        if sizes:
            parts.append("Hold Ctrl to choose several scenes.")
        self.summary.setText("\n".join(parts))

    def _preview_soon(self, *_: object) -> None:
        self._soon.start()

    def _preview_next(self) -> None:
        lists = self.lists.values()
        seen = [n for pair in zip_longest(*(each.in_view() for each in lists)) for n in pair if n]
        wanted = [item for each in lists for item in each.chosen()] + seen
        item = next((each for each in wanted if not each.is_asked_for), None)
        if item is None or self._previews.is_busy:
            return
        item.is_asked_for, self._previewed = True, item
        files = Image(scenes=[item.scene]).web_files
        if len(files) > MAX_PREVIEW_FILES:
            item.show_size(f"It has {len(files):,} files in your area, too many for a preview.")
            self._preview_soon()
            return
        path = QgsProcessingUtils.generateTempFilename("preview.jpg")
        parameters = {
            "IMAGE": files,
            "AREA": self._area,
            "MAX_SIZE": 2 * PREVIEW_PX,
            "OUTPUT": path,
        }
        self._previews.algorithm(CLIP, parameters, partial(self._show_preview, item, files))

    def _show_preview(self, item: SceneItem, files: list[str], results: Values) -> None:
        item.show_preview(QPixmap(results["OUTPUT"]))
        Path(results["OUTPUT"]).unlink()
        parameters = {"POST": files, "AREA": self._area}
        self._previews.algorithm(ESTIMATE, parameters, partial(self._show_size, item))

    def _show_size(self, item: SceneItem, results: Values) -> None:
        item.size_bytes = results["missing_bytes"]
        is_saved = results["total_bytes"] and not item.size_bytes
        item.show_size("Downloaded" if is_saved else f"To download: {size_text(item.size_bytes)}")
        self._previewed = None
        self._summarize()

    def _note_failure(self, problem: str) -> None:
        if problem and self._previewed:
            self._previewed.show_size(f"⚠ {problem}")
        self._preview_soon()
