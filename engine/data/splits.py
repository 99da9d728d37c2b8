"""Which examples train a model, which choose it, and which only report on it."""

from __future__ import annotations


from ...spec.errors import UserError

TRAIN, VAL, TEST = "train", "val", "test"
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training", "tier1", "tier3"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "hold"), VAL),
    **dict.fromkeys(("test", "testing"), TEST),
}


def parse_split(text: str, where: str) -> str | None:
    if text and text.casefold() not in SPLIT_NAMES:
        raise UserError(f"The split '{text}' in {where} is unknown. Use train, val or test.")
    return SPLIT_NAMES.get(text.casefold())
