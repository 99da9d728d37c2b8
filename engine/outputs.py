"""Makes an output appear whole or not at all."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from ..spec.errors import UserError


@contextmanager
def staged(destination: Path) -> Iterator[Path]:
    """Gives a path to write to. It and the files beside it take their places if all goes well.

    Enter it before the long work: that is when an unwritable destination is refused.
    """
    try:
        if destination.exists() and not os.access(destination, os.W_OK):
            raise PermissionError(0, "it is read-only")
        stage = tempfile.TemporaryDirectory(".partial", f".{destination.name}.", destination.parent)
    except OSError as error:
        raise unwritable(destination, error.strerror) from error
    with stage as folder:
        yield Path(folder, destination.name)
        try:
            for written in Path(folder).iterdir():
                target = destination.with_name(written.name)
                if written.is_dir() and target.is_dir():
                    target.rmdir()
                written.replace(target)
        except OSError as error:
            raise unwritable(destination, error.strerror) from error


@contextmanager
def staged_files(*destinations: str | Path | None) -> Iterator[list[Any]]:
    """`staged` for each that is given, and None for the others."""
    with ExitStack() as stack:
        for each in destinations:
            if each and Path(each).is_dir():
                raise unwritable(Path(each), "it is a folder")
        yield [stack.enter_context(staged(Path(each))) if each else None for each in destinations]


def unwritable(destination: Path, reason: object) -> UserError:
    return UserError(
        f"Cannot write '{destination}': {reason}. Choose a folder that exists, has free space and "
        "is yours to write in, and close the file in other programs."
    )


def refuse_overwriting(destination: Path, inputs: Iterable[Path]) -> None:
    if any(
        path.exists() and destination.exists() and path.samefile(destination) for path in inputs
    ):
        raise UserError(f"'{destination}' is an input of this job. Choose another output.")
