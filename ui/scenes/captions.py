"""The words beside a scene's preview. A catalog's own words are shown only as plain text."""

from __future__ import annotations

from datetime import date

from ...spec.jobs.imagery import Acquisition
from ..images import day_of
from ..widgets import counted

_MAX_TEXT_LETTERS = 80


def one_line(text: object) -> str:
    """Returns a catalog's text without line breaks or control characters, cut short."""
    printable = "".join(each if each.isprintable() else " " for each in str(text or ""))
    return " ".join(printable.split())[:_MAX_TEXT_LETTERS]


def heading(scene: Acquisition, event: date) -> str:
    """Returns the scene's date, and how long before or after the event that is."""
    days = (day_of(scene) - event).days
    span = abs(days)
    if not days:
        return f"{day_of(scene)}, on the day"
    if span < 60:
        length = counted(span, "day")
    else:
        length = f"{round(span / 30.4)} months" if span < 700 else f"{round(span / 365.25)} years"
    return f"{day_of(scene)}, {length} {'after' if days > 0 else 'before'}"


def quality(scene: Acquisition) -> str:
    """Returns the figures by which scenes differ. The catalog may lack some."""
    forms = {
        "coverage": "Covers {:.0f}%",
        "cloud": "cloud {:.0f}%",
        "gsd_m": "{:.2g} m pixels",
        "off_nadir": "tilt {:.0f}°",
    }
    values = dict(scene)
    return ", ".join(form.format(values[n]) for n, form in forms.items() if values[n] is not None)


def source(scene: Acquisition) -> str:
    """Returns who made the scene, and its licence."""
    licence = one_line(scene["licence"]) or "licence unknown"
    return ", ".join(filter(None, [one_line(scene["credit"]), licence, one_line(scene["title"])]))
