"""The wire format between QGIS and a worker.

Messages are lines of JSON on the worker's standard input and output. QGIS sends `Run`, and
perhaps `Cancel`; the worker answers with any number of `Progress` and `Log`, then one `Done`,
`Failed`, `Refused` or `Stopped`. Features that are not simply a file travel in a working
GeoPackage.
"""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from typing import Any, Union, get_args


@dataclass(frozen=True)
class Run:
    """Asks the worker to run a job."""

    job: str
    arguments: dict[str, Any]
    working_folder: str = ""  # QGIS's own, which the worker removes if QGIS dies during the job
    # The file behind each input that QGIS copied. No output may overwrite it.
    originals: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Cancel:
    """Asks the worker to stop the job that it is running."""


@dataclass(frozen=True)
class Progress:
    """How much of the job is done, from 0 to 1, and what it is doing."""

    fraction: float
    text: str


@dataclass(frozen=True)
class Log:
    """A line for the user to read."""

    text: str
    warning: bool = False
    repeats_result: bool = False  # the panel words that result itself


@dataclass(frozen=True)
class Done:
    """The job has ended well."""

    results: dict[str, Any]


@dataclass(frozen=True)
class Failed:
    """The job has ended with an error."""

    message: str
    traceback: str = ""  # it goes to the log, never into the message


@dataclass(frozen=True)
class Refused:
    """The job has ended because a check refused its input."""

    reason: str
    check: str  # a value of SKIP_CHECKS


@dataclass(frozen=True)
class Stopped:
    """The job has ended because it was cancelled."""


Message = Union[Run, Cancel, Progress, Log, Done, Failed, Refused, Stopped]
_MESSAGE_TYPES: dict[str, type[Message]] = {kind.__name__: kind for kind in get_args(Message)}


def encode(message: Message) -> bytes:
    return json.dumps([type(message).__name__, asdict(message)]).encode() + b"\n"


def decode(line: bytes) -> Message:
    kind, values = json.loads(line)
    return _MESSAGE_TYPES[kind](**values)


# The name of each working GeoPackage, and its key, which is not one of the layer's fields.
WORKING_FILE = "aftermath-working.gpkg"
ROW_KEY = "aftermath_row"
