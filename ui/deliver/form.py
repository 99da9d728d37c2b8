"""What the analyst types and chooses for her deliverables. It is remembered in the project."""

from __future__ import annotations

from functools import partial
from typing import Any

from qgis.core import QgsProject
from qgis.gui import (
    QgsCollapsibleGroupBoxBasic,
    QgsFieldComboBox,
    QgsFileWidget,
    QgsMapLayerComboBox,
)
from qgis.PyQt.QtCore import QTimer, pyqtSignal
from qgis.PyQt.QtWidgets import QCheckBox, QComboBox, QLineEdit, QSpinBox, QVBoxLayout, QWidget

from ...algorithms.destination import LAYOUT_ROLE
from ...algorithms.job import Values
from ...algorithms.rasters import is_plain_raster
from ...algorithms.sources import is_local
from ...spec.dates import date_in, typed_date
from ...spec.provenance import POST_DATE, PRE_DATE, read_provenance
from ..event_date import EventDateEdit
from ..layers import own_layers
from ..widgets import Form, layer_box, narrow
from ..workspace import ZONE_TOTALS, Origin, Workspace, file_name

_VOCABULARIES = {"unosat": "UNOSAT", "copernicus": "Copernicus EMS", "fema": "FEMA"}
_RECORDED = {"POST_DATE": POST_DATE, "PRE_DATE": PRE_DATE}
_MAX_MIN_AREA_M2 = 500


class DeliverForm(QWidget):
    """Each field has the name of the parameter that it fills."""

    changed = pyqtSignal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.fields: dict[str, Any] = {}
        self._forms = [Form(), Form()]
        self.more = QgsCollapsibleGroupBoxBasic("More options")
        self.more.setLayout(self._forms[1])
        self._add_fields()
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addLayout(self._forms[0])
        layout.addWidget(self.more)
        self.more.setCollapsed(True)

        # Layers come and go in bursts, and a picker changes while its layer is being deleted.
        self._soon = QTimer(self, singleShot=True, interval=0, timeout=self.recall)
        project = QgsProject.instance()
        for signal in (project.layersAdded, project.layersRemoved, project.readProject):
            signal.connect(self._recall_soon)
        workspace.changed.connect(self._follow_workspace)
        self.recall()

    def _add_fields(self) -> None:
        usual, more = (partial(self._add, each) for each in self._forms)
        usual("INPUT", "Damage layer", layer_box("buildings", "Choose…"))
        usual("TITLE", "Event and place", _line("As in: Earthquake, Les Cayes, Haiti"))
        usual("EVENT_DATE", "Date of the event", EventDateEdit(self._workspace))
        usual("POST_DATE", "Date of image after", QLineEdit())
        usual("PRE_DATE", "Date of image before", QLineEdit())
        usual("ZONES", "Zones", layer_box("zones", "Hexagons"))
        usual("ZONE_FIELD", "Zone name", _field_box())
        usual("ZONE_PAGES", "", QCheckBox("A map page for each zone"))
        usual("POPULATION", "Population", layer_box("raster", "None"))
        more("IMAGE", "Image on the map", layer_box("raster", "The assessed image"))
        more("CREDITS", "Credits", _line("Your organisation"))
        more("EVENT_CODE", "Code of the event", _line("Its GLIDE number"))
        more("BREAKDOWN_FIELD", "Break down by", _field_box())
        more("MIN_AREA", "Leave out sheds under", QSpinBox(suffix=" m²", maximum=_MAX_MIN_AREA_M2))
        more("CLASSES", "", QCheckBox("Two classes: damaged or not"))
        more("VOCABULARY", "Export in the words of", narrow(QComboBox()))
        more("TEMPLATE", "Your map template", QgsFileWidget())
        self.fields["TEMPLATE"].setFilter("Layout templates (*.qpt)")
        for name, title in _VOCABULARIES.items():
            self.fields["VOCABULARY"].addItem(title, name)
        self.fields["POPULATION"].setToolTip("People in each cell, from WorldPop or GHS-POP.")

    def _add(self, form: Form, name: str, label: str, field: Any) -> None:
        self.fields[name] = field
        form.add(name, label, field)
        if isinstance(field, QSpinBox):
            edited = field.valueChanged
        elif isinstance(field, QgsFileWidget):
            edited = field.fileChanged
        elif isinstance(field, QCheckBox):
            edited = field.clicked
        else:
            edited = field.textEdited if isinstance(field, QLineEdit) else field.activated
        edited.connect(partial(self._store, name))

    def recall(self) -> None:
        """Fills the fields from the project."""
        made = [*own_layers(LAYOUT_ROLE), *own_layers(ZONE_TOTALS)]
        for name in ("INPUT", "ZONES", "POPULATION", "IMAGE"):
            graded = [self.layer] if name == "ZONES" and self.layer else []
            self.fields[name].setExceptedLayerList(made + graded)
            usual = self._workspace.layer if name == "INPUT" else None
            self.fields[name].setLayer(self._workspace.recall_layer(self._key(name)) or usual)
        self.fields["ZONE_FIELD"].setLayer(self._chosen("ZONES"))
        self.fields["BREAKDOWN_FIELD"].setLayer(self.layer)
        for name, field in self.fields.items():
            if name != "EVENT_DATE" and not isinstance(field, QgsMapLayerComboBox):
                field.blockSignals(True)
                _show(field, self._workspace.recall(self._key(name)))
                field.blockSignals(False)
        for name in ("ZONE_FIELD", "ZONE_PAGES"):
            self.fields[name].setEnabled(bool(self._chosen("ZONES")))
        recorded = read_provenance(self.layer.metadata().abstract() if self.layer else "")
        for name, entry in _RECORDED.items():
            text = recorded.get(entry, "")
            self.fields[name].setPlaceholderText(text if date_in(text) else "Year-month-day")
            self.fields[name].setEnabled(name == "POST_DATE" or entry in recorded)
        self.changed.emit()

    @property
    def layer(self) -> Any:
        """The damage layer."""
        return self._chosen("INPUT")

    def check(self) -> bool:
        """Shows each problem under its field. Returns whether there is none."""
        problems = {"EVENT_DATE": self.fields["EVENT_DATE"].problem()}
        for name in _RECORDED:
            text = self.fields[name].text().strip()
            if text and not typed_date(text):
                problems[name] = "Write the year first, as in 2023-02-06."
        if not self.layer or self.layer.fields().lookupField("damage") < 0:
            problems["INPUT"] = "Assess the buildings first, or choose a result of Assess."
        elif not self._images("POST"):
            problems["IMAGE"] = "Choose the image from after the event."
        population = self._chosen("POPULATION")
        if population and population.bandCount() != 1:
            problems["POPULATION"] = "This is a picture. Choose a raster of people in each cell."
        for form in self._forms:
            form.show_problems(problems)
        if "IMAGE" in problems and self.isVisible():
            self.more.setCollapsed(False)
        return not any(problems.values())

    def counting(self) -> Values:
        """Returns the inputs of `summarize`."""
        values = {
            name: _value(field)
            for name, field in self.fields.items()
            if field.isEnabledTo(field.parentWidget())
        }
        day, reviews = self._workspace.event_date, self._workspace.recall_path("reviews")
        return values | {
            "EVENT_DATE": day and day.isoformat(),
            "CLASSES": "two" if values["CLASSES"] else "four",
            "REVIEWS": str(reviews) if reviews and reviews.exists() else None,
            "IMAGE": [each for each in self._images("POST") if _is_file(each)],
        }

    def drawing(self) -> Values:
        """Returns the inputs that only `map` has."""
        pages = self.fields["ZONE_PAGES"]
        return {
            "IMAGE": self._images("POST"),
            "PRE": self._images("PRE"),
            "ZONE_PAGES": "yes" if pages.isEnabled() and pages.isChecked() else "no",
            "TEMPLATE": _value(self.fields["TEMPLATE"]),
        }

    def _images(self, name: str) -> list[str]:
        """The ids of the image's layers. Of an online service, the copy that Assess saved."""
        if name == "POST" and (chosen := self._chosen("IMAGE")):
            return [chosen.id()]
        if not (origin := Origin.of(self.layer)):
            return []
        layers, own = origin.image_layers(name), _files(origin.imagery, name)
        kept = (each for imagery in origin.earlier.values() for each in _files(imagery, name))
        earlier = [each for each in dict.fromkeys(kept) if each not in own]
        if layers and all(map(is_plain_raster, layers)):
            own = [each.id() for each in layers]
        return earlier + own  # a later image only filled the gaps of the earlier ones

    def _chosen(self, name: str) -> Any:
        return self.fields[name].currentLayer()

    def _key(self, name: str) -> str:
        """An image's date belongs to one assessment. A newer image must not inherit it."""
        layer = self.layer if name in (*_RECORDED, "IMAGE") else None
        return f"deliver/{name}" + (f"_{file_name(layer.id()[-36:])}" if layer else "")

    def _store(self, name: str, *_: object) -> None:
        if name != "EVENT_DATE":
            self._workspace.remember(self._key(name), _value(self.fields[name]))
        if isinstance(self.fields[name], QgsMapLayerComboBox):
            self.recall()
        self.changed.emit()

    def _follow_workspace(self) -> None:
        self._workspace.remember(self._key("INPUT"), "")
        self._recall_soon()

    def _recall_soon(self, *_: object) -> None:
        self._soon.start()


def _line(example: str) -> QLineEdit:
    return QLineEdit(placeholderText=example)


def _field_box() -> Any:
    box = narrow(QgsFieldComboBox())
    box.setAllowEmptyFieldName(True)
    return box


def _files(imagery: Values, name: str) -> list[str]:
    sources = imagery.get(name) or []
    return list(filter(is_local, [sources] if isinstance(sources, str) else sources))


def _is_file(image: str) -> bool:
    layer: Any = QgsProject.instance().mapLayer(image)
    return is_local(layer.source() if layer else image)


def _value(field: Any) -> str:
    """Returns what a field holds, as text. A layer is given by its id."""
    if isinstance(field, QgsMapLayerComboBox):
        return str(field.currentLayer().id()) if field.currentLayer() else ""
    if isinstance(field, QgsFieldComboBox):
        return str(field.currentField())
    if isinstance(field, QgsFileWidget):
        return str(field.filePath())
    if isinstance(field, QComboBox):
        return str(field.currentData())
    if isinstance(field, QCheckBox):
        return "yes" if field.isChecked() else ""
    return str(field.value() if isinstance(field, QSpinBox) else field.text().strip())


def _show(field: Any, text: str) -> None:
    if text == _value(field):  # she may be typing there
        return
    if isinstance(field, QgsFieldComboBox):
        field.setField(text)
    elif isinstance(field, QgsFileWidget):
        field.setFilePath(text)
    elif isinstance(field, QComboBox):
        field.setCurrentIndex(max(field.findData(text), 0))
    elif isinstance(field, QCheckBox):
        field.setChecked(bool(text))
    elif isinstance(field, QSpinBox):
        field.setValue(int(text or 0))
    else:
        field.setText(text)
