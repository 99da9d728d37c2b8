"""The parts of a value of `dmg_img_id`, which is "digest:date:fingerprint"."""

from __future__ import annotations


def key_in(image_id: str | None) -> str:
    """Returns the name of the image in a value of `dmg_img_id`. It is empty if there is none."""
    return str(image_id or "").rpartition(":")[0]


def date_in_key(key: str) -> str:
    """Returns the image's date, or an empty text if it is not known."""
    return key.partition(":")[2]
