"""Trains models as the papers' experiments do, and scores them. It wants a GPU."""

from __future__ import annotations

import tempfile
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from .common import evaluated, parser, print_table, run_job

MICHAEL, HARVEY = "hurricane-michael", "hurricane-harvey"
WIND = {"hurricane-matthew"}
FLOODS = {"hurricane-florence", "midwest-flooding"}
_COMPACT = {"epochs": 8, "batch_size": 128, "patience": 0}


@dataclass(frozen=True)
class Experiment:
    name: str
    target: str  # an xBD event, or "ludian"
    options: dict[str, object] = field(default_factory=dict)
    learns_from: Collection[str] | None = None  # other events; by default the target's own


def experiments(events: set[str]) -> dict[str, list[Experiment]]:
    return {
        "transfer": [
            Experiment(name, target, dict(_COMPACT), sources)
            for target, same_kind in ((MICHAEL, WIND), (HARVEY, FLOODS))
            for name, sources in (("a mixture", events - {target}), ("the same kind", same_kind))
        ],
        "presets": [
            Experiment("valentijn", MICHAEL, {"preset": "valentijn", "epochs": 6}),
            Experiment("lin", "ludian", {"preset": "lin", "epochs": 10}),
            *(
                Experiment(
                    f"yang, {tuning}, two classes",
                    MICHAEL,
                    {"preset": "yang", "epochs": 6, "tuning": tuning, "classes": "0,1-3"},
                )
                for tuning in ("tuned", "frozen")
            ),
        ],
        "imbalance": [
            Experiment(way, MICHAEL, {**_COMPACT, "epochs": 12, "imbalance": way})
            for way in ("none", "resample", "downsample", "cost")
        ],
    }


def linked_events(xbd: Path, events: Collection[str], folder: Path, *, keep_splits: bool) -> Path:
    """An xBD folder of these events alone."""
    for path in xbd.glob("*/*/*_disaster.*"):
        if path.name.partition("_")[0] in events:
            link = folder.joinpath(*path.parts[-3 if keep_splits else -2 :])
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path.resolve())
    return folder


def outcome(experiment: Experiment, data: Path, device: str) -> list[object]:
    with tempfile.TemporaryDirectory() as name:
        folder, target, dates = Path(name), experiment.target, "all"
        learned = scored = data / target
        if target != "ludian":
            sources, dates = experiment.learns_from or [target], "pairs"
            learned = scored = linked_events(data / "xbd", sources, folder / "in", keep_splits=True)
        if experiment.learns_from:
            scored = linked_events(data / "xbd", [target], folder / "out", keep_splits=False)
        model = folder / "model.safetensors"
        run_job("train", data=learned, output=model, device=device, **experiment.options)
        found = evaluated(model, scored, device, dates=dates)
    row = [target, experiment.name, found["buildings"]]
    row += [found[each] for each in ("accuracy", "macro_f1", "harmonic_f1")]
    row.append(" ".join(f"{each['recall'] or 0:.2f}" for each in found["classes"]))
    print(*row, flush=True)
    return row


def main() -> None:
    options = parser(__doc__)
    options.add_argument("groups", nargs="+", choices=list(experiments(set())))
    options.add_argument("--at-once", type=int, default=1, help="how many to run side by side")
    given = options.parse_args()
    events = {path.name.partition("_")[0] for path in given.data.glob("xbd/*/labels/*.json")}
    chosen = [each for group in given.groups for each in experiments(events)[group]]
    with ThreadPoolExecutor(given.at_once) as pool:
        rows = list(pool.map(lambda each: outcome(each, given.data, given.device), chosen))
    header = ["scored on", "model", "buildings", "accuracy", "macro F1", "harmonic F1", "recalls"]
    print_table(header, rows)


if __name__ == "__main__":
    main()
