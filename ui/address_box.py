"""The fields in which she changes the addresses of the web services."""

from __future__ import annotations

from functools import partial

from qgis.core import QgsSettings
from qgis.gui import QgsCollapsibleGroupBoxBasic
from qgis.PyQt.QtWidgets import QFormLayout, QLineEdit

from ..spec.services import SERVICES, Service
from ..spec.urls import is_web_address
from .widgets import Form, text_label

_ABOUT = (
    "Change one to use a mirror or a server of your own. An empty field uses the address in grey. "
    "Requests go through the proxy in Settings > Options > Network."
)


class AddressBox(QgsCollapsibleGroupBoxBasic):
    """The addresses belong to QGIS's profile, so a colleague's project cannot change them."""

    def __init__(self) -> None:
        super().__init__("Addresses of imagery, buildings and the street map")
        self.form, self.fields = Form(), dict[str, QLineEdit]()
        self.form.setRowWrapPolicy(QFormLayout.RowWrapPolicy.WrapAllRows)
        self.form.addRow(text_label(_ABOUT))
        for service in SERVICES:
            field = self.fields[service.name] = QLineEdit(QgsSettings().value(service.setting))
            field.setPlaceholderText(service.address())
            field.setClearButtonEnabled(True)
            field.textChanged.connect(partial(self._store, service))
            field.editingFinished.connect(self._check)
            self.form.add(service.name, service.title, field)
        self.setLayout(self.form)
        self._check()

    def _store(self, service: Service, text: str) -> None:
        """A wrong address is stored too. Otherwise her area would go to the usual server."""
        QgsSettings().setValue(service.setting, text.strip())

    def _check(self) -> None:
        typed = {name: each.text().strip() for name, each in self.fields.items()}
        wrong = [name for name, text in typed.items() if text and not is_web_address(text)]
        self.form.show_problems(dict.fromkeys(wrong, "An address starts with https:// or http://."))
