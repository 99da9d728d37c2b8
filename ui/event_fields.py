"""The first fields of the pages that start a job: where and when the disaster was."""

from __future__ import annotations

from qgis.core import QgsProject, QgsProviderRegistry, QgsRasterLayer, QgsSettings
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtWidgets import QWidget

from ..spec.services import STREET_MAP
from .area.choice import AreaChoice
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
        self._workspace, self._wanted = workspace, set[str]()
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

    def require(self, *names: str) -> bool:
        """Returns whether AREA and EVENT_DATE, as named, are given. It asks for those that lack."""
        self._wanted = set(names)
        problems = self._show_own_problems()
        if problems["EVENT_DATE"]:
            self.date.setFocus()
        if not any(problems.values()):
            self._wanted = set()
        return not any(problems.values())

    def _show_own_problems(self) -> dict[str, str]:
        workspace = self._workspace
        problems = {"AREA": area_problem(workspace.area), "EVENT_DATE": self.date.problem()}
        if "AREA" in self._wanted and not workspace.area:
            problems["AREA"] = "First draw the area, or choose one in the list."
        if "EVENT_DATE" in self._wanted and not (workspace.event_date or problems["EVENT_DATE"]):
            problems["EVENT_DATE"] = "First give the day of the disaster, as in 2023-02-06."
        for name, problem in problems.items():
            self.notices[name].show_text(problem)
        return problems

    def _find(self) -> None:
        if self.require("AREA", "EVENT_DATE") and (day := self._workspace.event_date):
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
