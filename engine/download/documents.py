"""Reads the JSON documents of web services, in which no value can be trusted."""

from __future__ import annotations

import json
import math
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import urldefrag, urljoin

from requests.utils import requote_uri

from ...spec.errors import UserError
from ...spec.urls import is_web_address
from ..runtime.progress import Progress
from ..runtime.range_cache import MAX_PART_BYTES, file_key, open_range_cache
from ..runtime.web import fetch

_MAX_DOCUMENT_BYTES = 64 * 10**6
_MAX_TEXT_LENGTH = 255
_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff]+")  # also what controls a terminal

Record = dict[str, Any]


@dataclass(frozen=True)
class Document:
    """A JSON object, and the address from which its links start."""

    url: str
    content: Record

    def links(self, relation: str) -> Iterator[Record]:
        """Yields its STAC links of one kind, such as "child"."""
        return (each for each in records(self.content.get("links")) if each.get("rel") == relation)

    def web_address(self, link: Record) -> str | None:
        """Returns the address that a link or an asset names, or None unless it is on the web."""
        href = link.get("href")
        if not isinstance(href, str) or not href or href.lower().startswith("/vsi"):
            return None
        try:
            url = requote_uri(urldefrag(urljoin(self.url, href)).url)
        except ValueError:
            return None
        return url if is_web_address(url) else None

    def target(self, link: Record) -> str:
        """Returns the address of a link that must be followed."""
        if not (url := self.web_address(link)):
            raise UserError(
                f"The catalog {self.url} has a link that is not a web address, so it cannot be "
                "read. Choose another catalog."
            )
        return url


def fetch_document(url: str, progress: Progress, **request: Any) -> Document:
    """Downloads a JSON object. `request` has the options of `fetch`."""
    request.setdefault("max_bytes", _MAX_DOCUMENT_BYTES)
    reply = fetch(url, progress, **request)
    try:
        return Document(reply.url, dict(json.loads(reply.content).items()))
    except (ValueError, AttributeError, RecursionError) as error:
        raise UserError(
            f"The reply of {url} is incomplete, or is not JSON. Check the address. On public "
            "Wi-Fi, sign in with a browser first."
        ) from error


def keep_document(name: str, content: Record) -> None:
    """Stores a JSON object in the cache of downloads."""
    cache, packed = open_range_cache(), zlib.compress(json.dumps(content).encode(), 1)
    key = cache.use(name, str(zlib.crc32(packed)), len(packed))
    for start in range(0, len(packed), MAX_PART_BYTES):
        cache.add(key, start, packed[start : start + MAX_PART_BYTES])


def kept_document(name: str) -> Record | None:
    """Returns what `keep_document` stored, if the cache still has all of it."""
    cache = open_range_cache()
    version, size = cache.version_of(name) or ("", 0)
    packed = size and cache.read(file_key(name, version), 0, size)
    return record(json.loads(zlib.decompress(packed))) if packed else None


def record(value: object) -> Record:
    """Returns the value if it is a JSON object, and otherwise an empty one."""
    return value if isinstance(value, dict) else {}


def array(value: object) -> list[Any]:
    """Returns the value if it is a JSON array, and otherwise an empty one."""
    return value if isinstance(value, list) else []


def records(value: object) -> list[Record]:
    """Returns the objects in a JSON array."""
    return [each for each in array(value) if isinstance(each, dict)]


def first_text(*values: object) -> str | None:
    """Returns the first value that is a text, as one short line."""
    for value in values:
        if isinstance(value, str) and (line := _BLANKS.sub(" ", value).strip()):
            return line[:_MAX_TEXT_LENGTH]
    return None


def first_number(*values: object, maximum: float = math.inf) -> float | None:
    """Returns the first value that is a number from 0 to `maximum`."""
    numbers = (each for each in values if isinstance(each, (int, float)))
    return next((float(each) for each in numbers if 0 <= each <= min(maximum, 1e18)), None)
