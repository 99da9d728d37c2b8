"""The wire format between QGIS and a worker.

Messages are lines of JSON on the worker's standard input and output. QGIS sends `Run`, and
perhaps `Cancel`; the worker answers with any number of `Progress` and `Log`, then one `Done`,
`Failed` or `Stopped`. Features travel in table files, so that any QGIS source can be used.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Union, get_args


@dataclass(frozen=True)
class Run:
    job: str
    arguments: dict[str, Any]
    working_folder: str = ""  # QGIS's own, which the worker removes if QGIS dies during the job


@dataclass(frozen=True)
class Cancel:
    pass


@dataclass(frozen=True)
class Progress:
    fraction: float
    text: str


@dataclass(frozen=True)
class Log:
    text: str
    warning: bool = False


@dataclass(frozen=True)
class Done:
    results: dict[str, Any]


@dataclass(frozen=True)
class Failed:
    message: str
    traceback: str = ""  # only for a bug; it goes to the log, never into the message


@dataclass(frozen=True)
class Stopped:
    pass


Message = Union[Run, Cancel, Progress, Log, Done, Failed, Stopped]
_MESSAGE_TYPES: dict[str, type[Message]] = {kind.__name__: kind for kind in get_args(Message)}


def encode(message: Message) -> bytes:
    return json.dumps([type(message).__name__, asdict(message)]).encode() + b"\n"


def decode(line: bytes) -> Message:
    kind, values = json.loads(line)
    return _MESSAGE_TYPES[kind](**values)


TABLE_SUFFIX = ".aftermath-table"
GEOMETRY = "<geometry>"  # the column of hexadecimal WKB; null where a feature has no geometry


@dataclass(frozen=True)
class TableHeader:
    columns: list[str]
    crs: str = ""  # WKT; empty where there is none
    geometry_type: str = ""  # of features that the engine made
    name: str = ""  # what the user calls the layer, for messages
    description: str = ""  # its metadata's abstract


def write_table(path: Path, header: TableHeader, rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write(json.dumps(asdict(header)) + "\n")
        file.writelines(json.dumps(row) + "\n" for row in rows)


@contextmanager
def open_table(path: Path) -> Iterator[tuple[TableHeader, Iterator[list[Any]]]]:
    with path.open(encoding="utf-8") as file:
        yield TableHeader(**json.loads(file.readline())), map(json.loads, file)
