"""The process that QGIS starts. It runs one job after another until its standard input closes."""

from __future__ import annotations

import gc
import os
import queue
import shutil
import threading
import time
import traceback
from typing import BinaryIO

from ..spec import wire
from ..spec.checks import Refusal
from ..spec.errors import Cancelled, UserError
from .jobs import run_job
from .runtime.memory import reuse_freed_memory
from .runtime.progress import Progress

_SECONDS_TO_CLEAN_UP = 1.5

Runs = queue.SimpleQueue["tuple[wire.Run, threading.Event] | None"]


def main() -> None:
    reuse_freed_memory()
    # The wire gets descriptors of its own. Libraries print to the standard ones, and on Windows a
    # pending read of standard input blocks the loading of their DLLs.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def send(message: wire.Message) -> None:
        outgoing.write(wire.encode(message))
        outgoing.flush()

    runs: Runs = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(incoming, runs), daemon=True).start()
    for run, cancel in iter(runs.get, None):
        send(_outcome(run, Progress(send, cancel)))
        gc.collect()
    os._exit(0)  # unloading torch in good order takes seconds


def _listen(incoming: BinaryIO, runs: Runs) -> None:
    cancel, working_folder = threading.Event(), ""
    for message in map(wire.decode, incoming):
        if isinstance(message, wire.Run):
            cancel, working_folder = threading.Event(), message.working_folder
            runs.put((message, cancel))
        else:
            cancel.set()
    cancel.set()
    if working_folder:
        shutil.rmtree(working_folder, ignore_errors=True)
    runs.put(None)
    time.sleep(_SECONDS_TO_CLEAN_UP)
    os._exit(1)


def _outcome(run: wire.Run, progress: Progress) -> wire.Message:
    try:
        return wire.Done(run_job(run.job, run.arguments, progress, run.originals).values())
    except Cancelled:
        return wire.Stopped()
    except Refusal as refusal:
        return wire.Refused(refusal.reason, refusal.check.value)
    except UserError as error:
        return wire.Failed(str(error), traceback.format_exc() if error.__cause__ else "")
    except Exception as error:  # noqa: BLE001 - a bug must reach the user, not end the worker
        return wire.Failed(
            f"Aftermath met an unexpected error ({type(error).__name__}: {error}). "
            "Please report it, with the details from the log.",
            traceback.format_exc(),
        )
