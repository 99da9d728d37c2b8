"""Makes several requests at once, since most of a small request's time is waiting."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from ..runtime.progress import Progress
from ..runtime.web import MAX_CONNECTIONS

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_parallel(
    download: Callable[[Item], Result], items: Sequence[Item], title: str, progress: Progress
) -> Iterator[Result]:
    """Yields the result for each item in order, and stops at the first error."""
    advance = progress.counter(title, len(items))
    pool = ThreadPoolExecutor(MAX_CONNECTIONS)
    try:
        for result in pool.map(download, items):
            advance(1)
            yield result
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
