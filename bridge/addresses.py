"""The addresses of web services that the user has changed in QGIS's settings."""

from __future__ import annotations

from qgis.core import QgsSettings

from ..spec.services import SERVICES


def address_variables() -> dict[str, str]:
    """Returns the changed addresses, as the environment variables that the engine reads."""
    chosen = {each.variable: str(QgsSettings().value(each.setting) or "") for each in SERVICES}
    return {name: address for name, address in chosen.items() if address.strip()}
