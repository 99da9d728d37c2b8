"""Arithmetic on ranges of bytes."""

from __future__ import annotations

from collections.abc import Iterable

Range = tuple[int, int]  # the first byte, and the one after the last


def length_of(ranges: Iterable[Range]) -> int:
    return sum(stop - start for start, stop in ranges)


def merged(ranges: Iterable[Range], max_gap: int = 0) -> list[Range]:
    """Returns the ranges in order, with those joined that overlap or nearly touch."""
    found: list[Range] = []
    for start, stop in sorted(each for each in ranges if each[0] < each[1]):
        if found and start <= found[-1][1] + max_gap:
            found[-1] = (found[-1][0], max(found[-1][1], stop))
        else:
            found.append((start, stop))
    return found


def without(wanted: Iterable[Range], held: Iterable[Range]) -> list[Range]:
    """Returns the parts of the wanted ranges that none of the held ones covers, in order."""
    gaps, covers = [], merged(held)[::-1]
    for first, stop in merged(wanted):
        start = first
        while covers and covers[-1][0] < stop:
            gaps.append((start, covers[-1][0]))
            start = max(start, covers[-1][1])
            if start >= stop:  # it may cover the next one too
                break
            covers.pop()
        gaps.append((start, stop))
    return merged(gaps)
