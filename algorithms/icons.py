"""The plugin's icons. They load by path, since PyQt6 has no resource compiler."""

from pathlib import Path

from qgis.PyQt.QtGui import QIcon

_FOLDER = Path(__file__).parents[1] / "icons"


def icon_path(name: str = "aftermath") -> str:
    """The icon of this name, or the plugin's own for a job that has none."""
    path = _FOLDER / f"{name}.svg"
    return str(path) if path.is_file() else icon_path()


def load_icon(name: str = "aftermath") -> QIcon:
    return QIcon(icon_path(name))
