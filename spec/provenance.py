"""The entries of a damage layer's metadata that the reports read."""

from __future__ import annotations

POST_IMAGE, PRE_IMAGE = "Post-event image", "Pre-event image"
POST_DATE, PRE_DATE = "Post-event date", "Pre-event date"
FOOTPRINTS = "Footprints"  # says so if the outlines were detected
FOOTPRINTS_CREDIT, FOOTPRINTS_LICENCE = "Footprints credit", "Footprints licence"
IMAGERY_CREDIT, IMAGERY_LICENCE = "Imagery credit", "Imagery licence"
MISSING_FOOTPRINTS = "Missing footprints"  # the share of the visible buildings, as in 12%
ADDED_FOOTPRINTS = "Added footprints"  # the number of detected buildings that were added
DETECTED = "detected on"  # FOOTPRINTS begins with this if it is so
MODEL = "Model"
AREA = "Area"  # WKT in longitude and latitude, if AREA was given. Nothing outside it was analysed.


def describe_detected(image: str) -> str:
    """Returns the entry FOOTPRINTS for outlines that were detected on an image."""
    return f"{DETECTED} {image}. Some are missed, and some that touch count as one building"


def read_provenance(description: str) -> dict[str, str]:
    """Returns the entries of a layer's metadata, by their names."""
    lines = (line.partition(": ") for line in description.splitlines())
    return {name: text for name, _, text in lines if text}
