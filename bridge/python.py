"""Which Python runs the engine, and the environment that it starts with."""

from __future__ import annotations

import os
import re
import shutil
import sys
from functools import cache
from importlib import metadata
from pathlib import Path

from qgis.core import QgsSettings

from ..spec.errors import UserError
from .addresses import address_variables
from .child import Python, foreign_python, standalone_python
from .folders import engine_python, installed_engine
from .proxy import proxy_variables

SETTING = "aftermath/python"
VARIABLE = "AFTERMATH_PYTHON"
REQUIREMENTS = Path(__file__).parents[1] / "engine" / "requirements.txt"
_MIN_ENGINE_PYTHON = (3, 11)


def find_engine() -> Python:
    """Return the Python that runs the engine. Raises UserError if there is none.

    It is the first of: the setting, the variable, the installed engine, and QGIS's own Python.
    """
    variables = proxy_variables() | address_variables()
    for chosen, origin in ((chosen_python(), "the setting"), (os.getenv(VARIABLE), VARIABLE)):
        if chosen:
            return foreign_python(_existing_program(chosen, origin), variables)
    if engine := installed_engine():
        return standalone_python(engine_python(engine), variables)
    if executable := _qgis_python_with_packages():
        return Python(executable, os.environ | variables)
    raise UserError(
        "Aftermath needs its engine, the software that analyses the images. In QGIS, choose "
        f"Plugins > Aftermath > Install engine, or set {VARIABLE} to a Python with its packages."
    )


def chosen_python() -> str:
    """Return the Python that the user chose in the dialog, or an empty text."""
    return str(QgsSettings().value(SETTING, ""))


def choose_python(path: str) -> None:
    """Store the user's choice of a Python. An empty text clears it."""
    QgsSettings().setValue(SETTING, path)


@cache  # the search is slow, and the panel asks often
def _qgis_python_with_packages() -> Path | None:
    names = re.findall(r"^[\w-]+", REQUIREMENTS.read_text(encoding="utf-8"), re.MULTILINE)
    has_packages = all(any(metadata.distributions(name=name)) for name in names)
    if sys.version_info < _MIN_ENGINE_PYTHON or not has_packages:
        return None
    # On Windows and macOS, `sys.executable` is QGIS itself.
    prefix, name = Path(sys.exec_prefix), "python{}.{}".format(*sys.version_info)
    programs = (prefix / "python.exe", prefix / "bin" / name, Path(sys.executable).with_name(name))
    return next((program for program in programs if program.is_file()), None)


def _existing_program(name: str, origin: str) -> Path:
    found = shutil.which(name)
    if not found:
        raise UserError(
            f"The engine's Python '{name}', named by {origin}, is not a program. Correct or clear "
            "it. The setting is under Plugins > Aftermath > Install engine."
        )
    return Path(found).absolute()
