"""The command line: one subcommand for each job in `spec`."""

from __future__ import annotations

import argparse
import re
import signal
import sys
import traceback
import warnings
from collections.abc import Sequence
from typing import Any

from tqdm import tqdm

from ..spec import wire
from ..spec.errors import Cancelled, UserError
from ..spec.jobs import JOBS
from ..spec.parameters import Kind, Parameter
from ..spec.urls import without_secrets
from .jobs import run_job
from .runtime.memory import reuse_freed_memory
from .runtime.progress import Progress

_PARSING: dict[Kind, dict[str, Any]] = {
    Kind.INTEGER: {"type": int},
    Kind.NUMBER: {"type": float},
    Kind.RASTERS: {"nargs": "+", "action": "extend"},
    Kind.DATA: {"nargs": "+", "action": "extend"},
}
_EXIT_CANCELLED = 130


def main(argv: Sequence[str] | None = None) -> int:
    arguments = vars(_parser().parse_args(_with_western_extents(argv or sys.argv[1:])))
    job, shows_traceback = arguments.pop("job"), arguments.pop("traceback")
    reuse_freed_memory()
    warnings.showwarning = _show_warning
    bar = tqdm(
        total=1.0, bar_format="{percentage:3.0f}%|{bar:20}| {desc}", leave=False, disable=None
    )

    def show(message: wire.Progress | wire.Log) -> None:
        if isinstance(message, wire.Log):
            tqdm.write(("Warning: " if message.warning else "") + message.text, file=sys.stderr)
        else:
            bar.n = message.fraction
            bar.set_description_str(message.text)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with bar:
            results = run_job(job, arguments, Progress(show))
    except UserError as error:
        sys.stderr.write(f"Error: {error}\n")
        if shows_traceback:
            sys.stderr.write(without_secrets(traceback.format_exc()))
        return 1
    except (Cancelled, KeyboardInterrupt):
        sys.stderr.write("Cancelled.\n")
        return _EXIT_CANCELLED
    except Exception:  # noqa: BLE001 - a bug's message may quote a signed URL
        sys.stderr.write(without_secrets(traceback.format_exc()))
        return 1
    _print_results(results.outputs | results.summary())
    return 0


def _with_western_extents(words: Sequence[str]) -> list[str]:
    """Joins a value such as -87.1,-87,30,30.1 to its option. argparse would take it for one."""
    joined: list[str] = []
    for word in words:
        if joined and re.fullmatch(r"--[\w-]+", joined[-1]) and re.match(r"-[\d.]+,", word):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    """Prints a library's warning. GDAL's may quote a signed URL."""
    tqdm.write(f"Warning: {without_secrets(str(message))}", file=sys.stderr)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="aftermath", description="Grades building damage from overhead imagery."
    )
    commands = parser.add_subparsers(dest="job", required=True)
    for job in JOBS.values():
        command = commands.add_parser(job.name, help=job.title, description=job.help)
        advanced = command.add_argument_group("advanced options")
        for parameter in (each for each in job.parameters if not each.in_qgis_only):
            (advanced if parameter.advanced else command).add_argument(
                parameter.option,
                dest=parameter.name,
                required=parameter.required,
                help=_help(parameter),
                **_PARSING.get(parameter.kind, {}),
            )
        advanced.add_argument(
            "--traceback", action="store_true", help="After an error, print its technical cause."
        )
    return parser


def _help(parameter: Parameter) -> str:
    text = parameter.help
    if parameter.choices:
        text += f" One of: {', '.join(parameter.choices)}."
    if parameter.default is not None:
        text += f" Default: {parameter.default}."
    return text.replace("%", "%%")


def _print_results(results: dict[str, Any]) -> None:
    for name, value in results.items():
        if value is None:
            continue
        if isinstance(value, dict):
            _print_results(value)
        elif isinstance(value, list):
            _print_results({name: " ".join(value) or None})
        else:
            sys.stdout.write(f"{name}: {round(value, 4) if isinstance(value, float) else value}\n")
