"""Adapts the bundled models to the Yushu earthquake, as Lin et al. and Yang et al. do."""

from __future__ import annotations

import statistics
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from .common import evaluated, link, parser, print_table, run_groups, run_job

_AERIAL = "earthquake-aerial"

Run = tuple[str, int, str, list[dict[str, object]]]  # name, labels, job, and each repeat's options


def targets(given: Namespace, _: Path) -> Iterator[Run]:
    common = {"model": _AERIAL, "data": given.data / "yushu", "history": given.data / "ludian"}
    for labels, seeds in ((100, 3), (1000, 1)):
        yield (
            "auto",
            labels,
            "adapt",
            [{**common, "limit": labels, "seed": n} for n in range(seeds)],
        )


def schemes(given: Namespace, scratch: Path) -> Iterator[Run]:
    """Lin's learning curve. Every scheme gets the same labels."""
    pool = sorted((given.data / "yushu" / "train").glob("*/*"))
    order = np.random.default_rng(0).permutation(len(pool))
    for labels in given.labels:
        data = scratch / f"yushu-{labels}"
        for index in order[:labels]:
            link(pool[index], data.joinpath(*pool[index].parts[-2:]))
        anew = {"data": data, "head": "ordinal", "batch_size": 32, "crop_size": 17.6}
        yield "trained anew", labels, "train", [anew]
        for method in ("head", "fine-tune", "data-transfer"):
            history = {"history": given.data / "ludian"} if method == "data-transfer" else {}
            options = {"model": _AERIAL, "data": data, "method": method, **history}
            yield method, labels, "adapt", [options]


def satellite(given: Namespace, _: Path) -> Iterator[Run]:
    """Yang's move from satellite to aerial imagery."""
    common = {"model": "satellite", "data": given.data / "yushu", "crop_size": 17.6}
    for labels, method in ((50, "head"), (100, "head"), (200, "head"), (300, "fine-tune")):
        repeats = [{**common, "method": method, "limit": labels, "seed": n} for n in range(2)]
        yield method, labels, "adapt", repeats


def _report(group: str, given: Namespace, scratch: Path, runs: Iterator[Run]) -> None:
    test, scores = given.data / "yushu" / "test", ("accuracy", "kappa", "mse")
    direct = evaluated("satellite" if group == "satellite" else _AERIAL, test, given.device)
    rows, model = [["direct", "0", *map(direct.get, scores), "", ""]], scratch / "model.safetensors"
    for name, labels, job, repeats in runs:
        found, seconds = [], []
        for values in repeats:
            seconds.append(run_job(job, output=model, device=given.device, **values).seconds)
            found.append(evaluated(model, test, given.device))
        means = [statistics.mean(each[score] for each in found) for score in scores]
        each_run = " ".join(f"{each['accuracy']:.3f}" for each in found)
        rows.append([name, labels, *means, each_run, round(max(seconds))])
    print_table([group, "labels", *scores, "each run's accuracy", "seconds"], rows)


def main() -> None:
    options = parser(__doc__)
    options.add_argument(
        "--labels", type=int, nargs="+", default=[200, 500, 1000], help="of schemes"
    )
    run_groups(options, targets, schemes, satellite, report=_report)


if __name__ == "__main__":
    main()
