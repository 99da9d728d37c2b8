"""The review file: a GeoPackage that keeps every verdict ever given, and each Check sample."""

from __future__ import annotations

import sqlite3
import struct
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import astuple, dataclass, field, fields
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from .errors import UserError
from .fields import DOUBT, IMAGE_ID, PROBABILITY_FIELDS, UNCONFIRMED, Status
from .geopackage import SKELETON, point_blob, point_of, transaction
from .grades import GRADE_LABELS, GRADES

FORMAT_VERSION = 2
VERDICTS = (*GRADES, Status.UNCLEAR.value, Status.NO_BUILDING.value)
# A queue may have any name. Only in CHECK does the reviewer not see the model's grade.
TEACH, CHECK, MAP, SHEET = "teach", "check", "map", "sheet"

_FORMAT_1 = """
CREATE TABLE reviews (
    fid INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, geom POINT, verdict TEXT NOT NULL,
    queue TEXT NOT NULL, reviewer TEXT NOT NULL, sample TEXT, unit INTEGER, time TEXT NOT NULL,
    uid TEXT NOT NULL UNIQUE);
CREATE TABLE check_samples (uid TEXT PRIMARY KEY, places BLOB, strata BLOB, units BLOB);
CREATE TABLE review_format AS SELECT 1 AS version;
INSERT INTO gpkg_contents (table_name, data_type, identifier, srs_id)
    VALUES ('reviews', 'features', 'reviews', 4326);
INSERT INTO gpkg_geometry_columns VALUES ('reviews', 'geom', 'POINT', 4326, 0, 0);
"""
_COLUMNS_SINCE_2 = {"image": "TEXT", "image_title": "TEXT", "predicted": "INTEGER", "note": "TEXT"}
_UPGRADE_TO_2 = (
    *(f"ALTER TABLE reviews ADD COLUMN {name} {kind}" for name, kind in _COLUMNS_SINCE_2.items()),
    """CREATE TABLE carry_over (
        from_image TEXT NOT NULL, to_image TEXT NOT NULL, carried BOOLEAN NOT NULL,
        time TEXT NOT NULL, PRIMARY KEY (from_image, to_image, time))""",
    "UPDATE review_format SET version = 2",
)


def _now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="microseconds")


@dataclass(frozen=True)
class Review:
    """One verdict on one building, and who gave it, when, and on which image."""

    lon: float  # of a point in the building
    lat: float
    verdict: str
    queue: str
    reviewer: str
    sample: str | None = None  # for a check: the sample, and the building's number in its frame
    unit: int | None = None
    time: str = field(default_factory=_now)
    uid: str = field(default_factory=lambda: uuid.uuid4().hex)
    image: str | None = None  # the row's dmg_img_id; without it, the verdict fits every image
    image_title: str | None = None
    predicted: int | None = None  # the row's dmg_model when the verdict was given
    note: str = ""


_COLUMNS = [each.name for each in fields(Review)][2:]  # longitude and latitude are the geometry


@dataclass(frozen=True)
class StoredSample:
    """The design of a Check sample. Each array is little-endian."""

    uid: str
    lon_lat: bytes  # the frame: a float64 longitude and latitude for each building to draw from
    strata: bytes  # a uint8 for each building of the frame
    units: bytes  # int32 numbers in the frame, in the order in which they are to be checked


@dataclass(frozen=True)
class ReviewFile:
    """A review file. Reading never changes it. The first addition upgrades an older format."""

    path: Path

    def create(self) -> None:
        """Creates the file if it is missing. Refuses an existing file that is no review file."""
        if not (self.path.exists() and self.path.stat().st_size):
            with self._errors(), transaction(self.path, "rwc") as database:
                upgrade = ";".join(_UPGRADE_TO_2)
                database.executescript(f"BEGIN; {SKELETON} {_FORMAT_1} {upgrade}; COMMIT;")
        self.reviews()

    def reviews(self) -> list[Review]:
        """Returns all the reviews, from the oldest to the newest."""
        with self._opened("ro") as (database, version):
            names = [each for each in _COLUMNS if version > 1 or each not in _COLUMNS_SINCE_2]
            query = f"SELECT geom, {', '.join(names)} FROM reviews ORDER BY time, uid"  # nosec B608
            query = query.replace("note", "coalesce(note, '')")
            found = [Review(*point_of(blob), *rest) for blob, *rest in database.execute(query)]
        if unknown := {each.verdict for each in found} - set(VERDICTS):
            raise UserError(
                f"The review file '{self.path}' has the verdict '{unknown.pop()}'. "
                f"Change it to one of: {', '.join(VERDICTS)}."
            )
        return found

    def samples(self) -> list[StoredSample]:
        """Returns the Check samples, in the order in which they were added."""
        with self._opened("ro") as (database, _):
            rows = database.execute("SELECT * FROM check_samples ORDER BY rowid")
            return [StoredSample(*row) for row in rows]

    def carried(self) -> dict[tuple[str, str], bool]:
        """Returns the newest answer given to `carry_over` for each pair of images."""
        return {(source, target): bool(carried) for source, target, carried, _ in self._answers()}

    def add(self, reviews: Iterable[Review] = (), samples: Iterable[StoredSample] = ()) -> int:
        """Stores all of these or none. Returns the number of reviews that were new to the file."""
        with self._upgraded() as database:
            return _insert(database, reviews, samples)

    def remove(self, reviews: Iterable[Review]) -> None:
        """Deletes all of these reviews or none."""
        with self._opened("rw") as (database, _):
            database.executemany("DELETE FROM reviews WHERE uid = ?", [[n.uid] for n in reviews])

    def carry_over(self, from_image: str, to_image: str, carried: bool) -> None:
        """Records whether the verdicts given on one image count on another.

        The job `match` names the two images.
        """
        with self._upgraded() as database:
            _insert(database, answers=[(from_image, to_image, carried, _now())])

    def merge(self, other: ReviewFile) -> int:
        """Adds all that another file holds. Returns the number of reviews that were new."""
        reviews, samples, answers = other.reviews(), other.samples(), other._answers()
        with self._upgraded() as database:
            return _insert(database, reviews, samples, answers)

    def _answers(self) -> list[tuple[str, str, bool, str]]:
        with self._opened("ro") as (database, version):
            query = "SELECT * FROM carry_over ORDER BY time"
            return database.execute(query).fetchall() if version > 1 else []

    @contextmanager
    def _upgraded(self) -> Iterator[sqlite3.Connection]:
        with self._opened("rw") as (database, version):
            for statement in _UPGRADE_TO_2 if version == 1 else ():
                database.execute(statement)
            yield database

    @contextmanager
    def _opened(self, mode: str) -> Iterator[tuple[sqlite3.Connection, int]]:
        with self._errors(), transaction(self.path, mode) as database:
            # Another program must not upgrade the file after its version was read.
            database.execute("BEGIN" if mode == "ro" else "BEGIN IMMEDIATE")
            (version,) = database.execute("SELECT version FROM review_format").fetchone()
            if version > FORMAT_VERSION:
                raise UserError(
                    f"The review file '{self.path}' is from a newer Aftermath. Update the plugin."
                )
            yield database, version

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, struct.error, TypeError) as error:
            raise UserError(
                f"Cannot use '{self.path}' as a review file ({error}). Choose one that Aftermath "
                "wrote, or a new name, in a folder that you can write in."
            ) from error


def _insert(
    database: sqlite3.Connection,
    reviews: Iterable[Review] = (),
    samples: Iterable[StoredSample] = (),
    answers: Iterable[tuple[str, str, bool, str]] = (),
) -> int:
    database.executemany("INSERT OR IGNORE INTO carry_over VALUES (?, ?, ?, ?)", answers)
    database.executemany(
        "INSERT OR IGNORE INTO check_samples VALUES (?, ?, ?, ?)", map(astuple, samples)
    )
    added = database.executemany(
        f"INSERT OR IGNORE INTO reviews (geom, {', '.join(_COLUMNS)}) "  # nosec B608
        f"VALUES (?{', ?' * len(_COLUMNS)})",
        ([point_blob(n.lon, n.lat), *(getattr(n, name) for name in _COLUMNS)] for n in reviews),
    )
    return max(added.rowcount, 0)


def review_context(row: Mapping[str, Any]) -> dict[str, Any]:
    """Returns what a new `Review` records of its building's row in the damage layer."""
    names = {"image": IMAGE_ID, "image_title": "dmg_image", "predicted": "dmg_model"}
    return {name: row.get(field_name) for name, field_name in names.items()}


def reviewed_fields(verdict: str, row: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the fields that a verdict changes in a row of the damage layer."""
    grade = GRADES.index(verdict) if verdict in GRADES else None
    settled = {DOUBT: None} if row.get(DOUBT) == UNCONFIRMED else {}
    if grade is None:
        empty = dict.fromkeys(("damage", "dmg_review", "dmg_label", "confidence"))
        return {**empty, **settled, "dmg_status": verdict}
    was_graded = row["dmg_status"] in (Status.OK.value, Status.POST_ONLY.value)
    return {
        **settled,
        "damage": grade,
        "dmg_review": grade,
        "dmg_label": GRADE_LABELS[grade],
        "confidence": row[PROBABILITY_FIELDS[grade].name],
        "dmg_status": row["dmg_status"] if was_graded else Status.OK.value,
    }
