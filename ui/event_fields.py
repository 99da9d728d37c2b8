"""The first fields of the pages that start a job: where and when the disaster was."""

from __future__ import annotations

import datetime as dt

from qgis.core import QgsProject, QgsProviderRegistry, QgsRasterLayer, QgsSettings
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtWidgets import QWidget

from ..spec.jobs.imagery import MAX_AREA_KM2
from ..spec.services import STREET_MAP
from .area.choice import AreaChoice, area_km2
from .choices import area_problem
from .event_date import EventDateEdit
from .layers import STREET_MAP_ROLE, project_layers, role_of, set_role
from .scenes.dialog import SceneDialog
from .widgets import Form, button, row, text_label
from .workspace import Workspace

_HOW_TO_FIND_A_PLACE = "To go to a town, press Ctrl+K. Then type > and a space before its name."


class EventFields(Form):
    """A form that begins with the area and the date. A page adds its own fields below."""

    def __init__(self, workspace: Workspace, canvas: QgsMapCanvas) -> None:
        super().__init__()
        self._workspace = workspace
        self._max_km2: float | None = None  # of the service that she could not ask yet
        self.area, self.date = AreaChoice(workspace, canvas), EventDateEdit(workspace)
        self.street_map = button(
            "Add a street map to draw on", _add_street_map, "It is loaded from the internet."
        )
        self._hint = text_label(_HOW_TO_FIND_A_PLACE)
        self.find = button(
            "Find images…", self._find, "Search open catalogs. This sends the area and the date."
        )
        date_row = QWidget()
        date_row.setLayout(row(self.date, self.find))
        date_row.layout().setContentsMargins(0, 0, 0, 0)
        date_row.setFocusProxy(self.date)
        self.add("AREA", "Area", self.area, self.street_map, self._hint)
        self.add("EVENT_DATE", "Disaster on", date_row)
        self.date.returnPressed.connect(self.find.setFocus)
        self.date.editingFinished.connect(self._show_own_problems)

    def show_problems(self, problems: dict[str, str]) -> None:
        super().show_problems(problems)
        layers = project_layers()
        self.street_map.setVisible(not any(each.isSpatial() for each in layers))
        self._hint.setVisible([role_of(each) for each in layers] == [STREET_MAP_ROLE])
        self._show_own_problems()

    def require(self, max_km2: float) -> dt.date | None:
        """Returns the date, if a service can be asked. Otherwise it says what is lacking."""
        self._max_km2 = max_km2
        problems = self._show_own_problems()
        if problems["EVENT_DATE"]:
            self.date.setFocus()
        if any(problems.values()):
            return None
        self._max_km2 = None
        return self._workspace.event_date

    def _show_own_problems(self) -> dict[str, str]:
        area, limit = self._workspace.area, self._max_km2
        problems = {"AREA": area_problem(area), "EVENT_DATE": self.date.problem()}
        if limit and not area:
            problems["AREA"] = "First draw the area, or choose one in the list."
        elif limit and area and (area_km2(area) or 0) > limit:
            problems["AREA"] = f"This source takes at most {limit:,} km². Draw a smaller area."
        if limit and not (self._workspace.event_date or problems["EVENT_DATE"]):
            problems["EVENT_DATE"] = "First give the day of the disaster, as in 2023-02-06."
        for name, problem in problems.items():
            self.notices[name].show_text(problem)
        return problems

    def _find(self) -> None:
        if day := self.require(MAX_AREA_KM2):
            SceneDialog(self.find, self._workspace, day).open()


def _add_street_map() -> None:
    address = QgsSettings().value(STREET_MAP.setting) or STREET_MAP.address()
    parts = {"type": "xyz", "url": address, "zmin": "0", "zmax": "19"}
    source = QgsProviderRegistry.instance().encodeUri("wms", parts)
    layer = QgsRasterLayer(source, "Street map", "wms")
    metadata = layer.metadata()
    metadata.setRights([STREET_MAP.credit])
    layer.setMetadata(metadata)
    QgsProject.instance().addMapLayer(set_role(layer, STREET_MAP_ROLE))
