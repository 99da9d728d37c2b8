"""The review file: a GeoPackage that keeps every verdict ever given, and each Check sample."""

from __future__ import annotations

import sqlite3
import struct
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import astuple, dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from .errors import UserError
from .fields import PROBABILITY_FIELDS, Status
from .geopackage import SKELETON, point_blob, point_of, transaction
from .grades import GRADE_LABELS, GRADES

FORMAT_VERSION = 1
VERDICTS = (*GRADES, Status.UNCLEAR.value, Status.NO_BUILDING.value)
TEACH, CHECK, MAP = "teach", "check", "map"

_TABLES = f"""
CREATE TABLE reviews (
    fid INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, geom POINT, verdict TEXT NOT NULL,
    queue TEXT NOT NULL, reviewer TEXT NOT NULL, sample TEXT, unit INTEGER, time TEXT NOT NULL,
    uid TEXT NOT NULL UNIQUE);
CREATE TABLE check_samples (uid TEXT PRIMARY KEY, places BLOB, strata BLOB, units BLOB);
CREATE TABLE review_format AS SELECT {FORMAT_VERSION} AS version;
INSERT INTO gpkg_contents (table_name, data_type, identifier, srs_id)
    VALUES ('reviews', 'features', 'reviews', 4326);
INSERT INTO gpkg_geometry_columns VALUES ('reviews', 'geom', 'POINT', 4326, 0, 0);
"""  # nosec B608


def new_uid() -> str:
    return uuid.uuid4().hex


def _now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="microseconds")


@dataclass(frozen=True)
class Review:
    lon: float  # of a point in the building
    lat: float
    verdict: str
    queue: str
    reviewer: str
    sample: str | None = None  # of a Check: the sample, and the building's number in its frame
    unit: int | None = None
    time: str = field(default_factory=_now)
    uid: str = field(default_factory=new_uid)


@dataclass(frozen=True)
class StoredSample:
    """A Check sample's design. Each array is little-endian."""

    uid: str
    places: bytes  # the frame: a float64 longitude and latitude for every graded building
    strata: bytes  # a uint8 for each of those
    units: bytes  # int32 numbers in the frame, in the order in which they are to be checked


@dataclass(frozen=True)
class ReviewFile:
    path: Path

    def create(self) -> None:
        """Does nothing to a file that is there, but refuses one that is no review file."""
        if not (self.path.exists() and self.path.stat().st_size):
            with self._errors(), transaction(self.path, "rwc") as database:
                database.executescript(f"BEGIN; {SKELETON} {_TABLES} COMMIT;")
        self.reviews()

    def reviews(self) -> list[Review]:
        """From the oldest to the newest."""
        with self._opened("ro") as database:
            rows = database.execute(
                "SELECT geom, verdict, queue, reviewer, sample, unit, time, uid FROM reviews "
                "ORDER BY time, uid"
            )
            found = [Review(*point_of(blob), *rest) for blob, *rest in rows]
        if unknown := {each.verdict for each in found} - set(VERDICTS):
            raise UserError(
                f"The review file '{self.path}' has the verdict '{unknown.pop()}'. "
                f"Change it to one of: {', '.join(VERDICTS)}."
            )
        return found

    def samples(self) -> list[StoredSample]:
        with self._opened("ro") as database:
            rows = database.execute("SELECT * FROM check_samples ORDER BY rowid")
            return [StoredSample(*row) for row in rows]

    def add(self, reviews: Iterable[Review] = (), samples: Iterable[StoredSample] = ()) -> int:
        """Gives the number of reviews that it did not have yet."""
        rows = [(point_blob(each.lon, each.lat), *astuple(each)[2:]) for each in reviews]
        with self._opened("rw") as database:
            database.executemany(
                "INSERT OR IGNORE INTO check_samples VALUES (?, ?, ?, ?)", map(astuple, samples)
            )
            added = database.executemany(
                "INSERT OR IGNORE INTO reviews (geom, verdict, queue, reviewer, sample, unit, "
                "time, uid) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                rows,
            )
            return max(added.rowcount, 0)

    def remove(self, review: Review) -> None:
        with self._opened("rw") as database:
            database.execute("DELETE FROM reviews WHERE uid = ?", [review.uid])

    def merge(self, other: ReviewFile) -> int:
        return self.add(other.reviews(), other.samples())

    @contextmanager
    def _opened(self, mode: str) -> Iterator[sqlite3.Connection]:
        with self._errors(), transaction(self.path, mode) as database:
            (version,) = database.execute("SELECT version FROM review_format").fetchone()
            if version > FORMAT_VERSION:
                raise UserError(
                    f"The review file '{self.path}' is from a newer Aftermath. Update the plugin."
                )
            yield database

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, struct.error, TypeError) as error:
            raise UserError(
                f"Cannot use '{self.path}' as a review file ({error}). Choose one that Aftermath "
                "wrote, or a new name, in a folder that you can write in."
            ) from error


def reviewed_fields(verdict: str, row: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a damage layer's row that a verdict changes. The model's own stay."""
    grade = GRADES.index(verdict) if verdict in GRADES else None
    if grade is None:
        empty = dict.fromkeys(("damage", "dmg_review", "dmg_label", "confidence"))
        return {**empty, "dmg_status": verdict}
    was_graded = row["dmg_status"] in (Status.OK.value, Status.POST_ONLY.value)
    return {
        "damage": grade,
        "dmg_review": grade,
        "dmg_label": GRADE_LABELS[grade],
        "confidence": row[PROBABILITY_FIELDS[grade].name],
        "dmg_status": row["dmg_status"] if was_graded else Status.OK.value,
    }
