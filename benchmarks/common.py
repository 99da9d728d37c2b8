"""What the benchmarks share: where the data is, and how a job is run and timed."""

from __future__ import annotations

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

AFTERMATH = (sys.executable, "-m", "aftermath.engine")

Result = TypeVar("Result")


def parser(description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument(
        "--data",
        type=Path,
        default=Path(__file__).resolve().parents[2] / "shared" / "data",
        help="the folder that holds xbd, ludian, yushu and scenes",
    )
    options.add_argument("--device", default="cpu")
    options.add_argument(
        "--models", type=Path, default=Path(".build/models"), help="keeps the models it trains"
    )
    options.add_argument(
        "--mosaics", type=Path, default=Path(".build/mosaics").absolute(), help="keeps the mosaics"
    )
    return options


def run_groups(
    options: argparse.ArgumentParser,
    *groups: Callable[[argparse.Namespace, Path], Any],
    report: Callable[[str, argparse.Namespace, Path, Any], None] | None = None,
) -> None:
    """Those that the command line names, in a scratch folder. `report` gets what each gives."""
    by_name = {each.__name__: each for each in groups}
    options.add_argument("groups", nargs="+", choices=list(by_name))
    given = options.parse_args()
    given.models.mkdir(parents=True, exist_ok=True)
    for name in given.groups:
        with tempfile.TemporaryDirectory() as scratch:
            found = by_name[name](given, Path(scratch))
            if report:
                report(name, given, Path(scratch), found)


def in_own_process(work: Callable[..., Result], *arguments: object) -> Result:
    """A command's peak memory would otherwise count what this process has used."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def link(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    destination.symlink_to(source.resolve())


def linked_sample(source: Path, folder: Path, **pictures_per_class: int) -> Path:
    """Class folders with so many pictures in each split. A class named normal gets three times."""
    for split, count in pictures_per_class.items():
        for each in sorted((source / split).iterdir()):
            paths, wanted = sorted(each.iterdir()), count * (3 if each.name == "normal" else 1)
            for path in paths[:: max(len(paths) // wanted, 1)][:wanted]:
                link(path, folder / path.relative_to(source))
    return folder


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_gib: float
    cpu_seconds: float


def timed(command: Sequence[object]) -> Timing:
    """Runs a whole command, with an empty cache. Its output is shown only if it fails."""
    began = time.perf_counter()
    with (
        tempfile.TemporaryDirectory() as cache,
        subprocess.Popen(
            list(map(str, command)),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={**os.environ, "AFTERMATH_CACHE": cache},
        ) as process,
    ):
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(output.decode(errors="replace"))
    return Timing(
        time.perf_counter() - began, usage.ru_maxrss / 2**20, usage.ru_utime + usage.ru_stime
    )


def run_job(job: str, **values: object) -> Timing:
    options = [f"--{name.replace('_', '-')}={value}" for name, value in values.items()]
    return timed([*AFTERMATH, job, *options])


def evaluated(model: object, data: Path, device: str, **values: object) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "metrics.json")
        run_job("evaluate", model=model, data=data, device=device, metrics=path, **values)
        return dict(json.loads(path.read_bytes()))


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """In Markdown, ready for the docs."""
    for row in (header, ["---"] * len(header), *rows):
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell or "") for cell in row)
        print(f"| {' | '.join(cells)} |")
    print(flush=True)
