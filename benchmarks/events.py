"""Folders of chosen xBD events, and models that never saw an event."""

from __future__ import annotations

import tempfile
from collections.abc import Collection
from pathlib import Path

from .common import link, run_job

MICHAEL, HARVEY = "hurricane-michael", "hurricane-harvey"
LEFT_OUT = (MICHAEL, HARVEY, "palu-tsunami", "santa-rosa-wildfire")
ALL_SPLITS = ("train", "val", "test")
# Two events of different kinds are left out at a time, so that each model can train for longer.
_LEFT_OUT_TOGETHER = (LEFT_OUT[::2], LEFT_OUT[1::2])
_MIXTURE_EPOCHS = 3


def linked_events(
    xbd: Path,
    events: Collection[str],
    folder: Path,
    splits: Collection[str] = ALL_SPLITS,
    *,
    merged: bool = False,
    tiles: int | None = None,
) -> Path:
    """An xBD folder of these events alone, or of their first `tiles` that have both dates."""
    paths = sorted(path for split in splits for path in xbd.glob(f"{split}/*/*_disaster.*"))
    paths = [path for path in paths if path.name.partition("_")[0] in events]
    pairs = [path.name.partition("_pre_")[0] for path in paths if "_pre_" in path.name]
    for path in paths:
        if not tiles or path.name.startswith(tuple(pairs[:tiles])):
            link(path, folder.joinpath(*path.parts[-2 if merged else -3 :]))
    return folder


def trained(model: Path, xbd: Path, events: Collection[str], **options: object) -> Path:
    """Trains it on these events, unless it is there from an earlier run."""
    if not model.exists():
        model.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as folder:
            data = linked_events(xbd, events, Path(folder), ("train", "val"))
            run_job("train", data=data, output=model, **{"patience": 0, **options})
    return model


def without(event: str, xbd: Path, folder: Path, device: str) -> Path:
    """Trains the network of `satellite` without this event and one other."""
    left_out = next(each for each in _LEFT_OUT_TOGETHER if event in each)
    others = {path.name.partition("_")[0] for path in xbd.glob("*/labels/*.json")} - {*left_out}
    model = folder / f"without-{'-and-'.join(left_out)}.safetensors"
    options = {"epochs": _MIXTURE_EPOCHS, "device": device}
    return trained(model, xbd, others, **options)
