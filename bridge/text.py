"""Translation, for all of the QGIS side."""

from qgis.PyQt.QtCore import QCoreApplication


def tr(text: str) -> str:
    return str(QCoreApplication.translate("Aftermath", text))
