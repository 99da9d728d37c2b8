"""Repeats the papers' training experiments, at a size that two cores can do."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from .common import evaluated, linked_sample, parser, print_table, run_groups, run_job
from .events import HARVEY, LEFT_OUT, MICHAEL, linked_events, trained, without

_SAME_KIND = {MICHAEL: ["hurricane-matthew"], HARVEY: ["hurricane-florence", "midwest-flooding"]}
_SCORES = ("buildings", "accuracy", "macro_f1", "harmonic_f1", "event_score", "auc")
_SANTA_ROSA = "santa-rosa-wildfire"

Run = tuple[str, Path, Path, str]  # its name, the model, the data to score on, and DATES


def unseen(given: Namespace, scratch: Path) -> Iterator[Run]:
    """Each event is scored by a model that never saw it."""
    xbd = given.data / "xbd"
    for event in LEFT_OUT:
        scored = linked_events(xbd, [event], scratch / event, merged=True)
        yield event, without(event, xbd, given.models, given.device), scored, "pairs"


def same_kind(given: Namespace, scratch: Path) -> Iterator[Run]:
    """Valentijn's best transfer: the model learns from the event's kind of disaster alone."""
    xbd = given.data / "xbd"
    for event, others in _SAME_KIND.items():
        scored = linked_events(xbd, [event], scratch / event, merged=True)
        model = given.models / f"like-{event}.safetensors"
        trained(model, xbd, others, epochs=6, device=given.device)
        yield f"{event}, from {' and '.join(others)}", model, scored, "pairs"


def imbalance(given: Namespace, scratch: Path) -> Iterator[Run]:
    xbd = given.data / "xbd"
    scored = linked_events(xbd, [MICHAEL], scratch / MICHAEL, ["test"])
    for way in ("none", "resample", "cost"):
        model = given.models / f"imbalance-{way}.safetensors"
        trained(model, xbd, [MICHAEL], epochs=4, imbalance=way, device=given.device)
        yield f"{MICHAEL}, IMBALANCE={way}", model, scored, "pairs"


def presets(given: Namespace, scratch: Path) -> Iterator[Run]:
    """Each paper's network on a small subset: enough to see that it learns, and no more."""
    ludian = linked_sample(given.data / "ludian", scratch / "ludian", train=150, val=15, test=50)
    aider = linked_sample(given.data / "aider", scratch / "aider", train=25, val=8, test=20)
    fire, fire_test = (
        linked_events(
            given.data / "xbd", [_SANTA_ROSA], scratch / split, [split], merged=True, tiles=4
        )
        for split in ("train", "test")
    )
    frozen = {"tuning": "frozen", "learning_rate": 1e-3}
    small_steps = {"epochs": 2, "batch_size": 8}
    runs: dict[str, tuple[Path, Path, dict[str, object]]] = {
        "valentijn": (fire, fire_test, {"epochs": 2, "batch_size": 8, "classes": "0-1,2-3"}),
        "lin": (ludian, ludian, {"epochs": 2, "batch_size": 16}),
        "yang": (ludian, ludian, {"epochs": 2, "batch_size": 16, "classes": "0-1,2-3"}),
        "yang frozen": (ludian, ludian, {"epochs": 3, "classes": "0-1,2-3", **frozen}),
        **{
            f"fcdd-{name}": (aider, aider, dict(small_steps))
            for name in ("cnn27", "vgg16", "inceptionv3")
        },
        # Up to the field's stride the two ResNets have the same layers.
        "fcdd-resnet101 on ResNet50's weights": (
            aider,
            aider,
            {**small_steps, "backbone": "resnet50.a1_in1k"},
        ),
    }
    for name, (learned, scored, options) in runs.items():
        model = given.models / f"{name}.safetensors"
        if not model.exists():
            preset = name.split()[0]
            run_job(
                "train", preset=preset, data=learned, output=model, device=given.device, **options
            )
        yield name, model, scored, "all"


def _report(group: str, given: Namespace, _: Path, runs: Iterator[Run]) -> None:
    rows = []
    for name, model, scored, dates in runs:
        found = evaluated(model, scored, given.device, dates=dates)
        recalls = " ".join(f"{each['recall'] or 0:.2f}" for each in found.get("classes", ()))
        error = found.get("calibration", {}).get("error")
        rows.append([name, *map(found.get, _SCORES), error, recalls])
    print_table([group, *_SCORES, "calibration error", "recalls"], rows)


def main() -> None:
    run_groups(parser(__doc__), unseen, same_kind, imbalance, presets, report=_report)


if __name__ == "__main__":
    main()
