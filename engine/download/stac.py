"""Finds the items of a STAC API or a static STAC catalog that meet an area."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from http import HTTPStatus
from typing import Any

import shapely
from shapely.geometry.base import BaseGeometry

from ...spec.errors import UserError
from ..runtime.progress import Progress
from ..runtime.web_errors import WebError
from . import maxar
from .area import cells_of
from .documents import Document, Record, array, fetch_document, record, records
from .parallel import in_parallel

MAX_ITEMS = 20_000  # also of the documents that are read in a static catalog
_PAGE_SIZE, _MAX_PAGES = 100, 2_000
_MAX_SIDE_DEGREES = 2
_MISSING = (HTTPStatus.NOT_FOUND, HTTPStatus.FORBIDDEN)  # a bucket without listings gives 403


@dataclass(frozen=True)
class Item:
    """A STAC item, with the collections and catalogs above it. The nearest comes first."""

    document: Document
    parents: tuple[Record, ...]


@dataclass(frozen=True)
class _Link:
    url: str
    parents: tuple[Record, ...]
    may_be_dead: bool


@dataclass(frozen=True)
class Search:
    """A search for the items of an area in degrees. It may find a few more than were asked for."""

    area: BaseGeometry
    first_day: date
    last_day: date
    progress: Progress

    def items(self, address: str) -> list[Item]:
        """Searches the API, catalog, collection or item at an address."""
        root = fetch_document(address, self.progress)
        links = [*root.links("search"), *root.links("items")]
        links = [each for each in links if "json" in str(each.get("type", "json"))]
        if root.content.get("type") == "FeatureCollection":
            is_search = root.url.rstrip("/").endswith("/search")
            links = [{"href": root.url, "method": "POST" if is_search else "GET"}]
        if links:
            # Every API has GET, but rustac's fails when a search by bbox has several pages.
            link = max(links, key=lambda each: each.get("method") == "POST")
            return self._with_collections(self._search(root.target(link), link.get("method")), root)
        if "stac_version" not in root.content and not [*root.links("child"), *root.links("item")]:
            raise UserError(f"{address} is not a STAC API or catalog. Check the address.")
        return self._walk(root)

    def _search(self, url: str, method: object) -> list[Document]:
        found: list[Document] = []
        interval = f"{self.first_day}T00:00:00Z/{self.last_day}T23:59:59Z"
        cells = cells_of(self.area, _MAX_SIDE_DEGREES)
        advance = self.progress.counter("Searching the parts of the area", len(cells))
        for cell in cells:
            box = [round(each, 6) for each in cell.bounds]
            terms = {"bbox": box, "datetime": interval, "limit": _PAGE_SIZE}
            by_get = {"params": terms | {"bbox": ",".join(map(str, box))}}
            request = {"json": terms} if method == "POST" else by_get
            found += self._pages(url, request, MAX_ITEMS - len(found))
            advance(1)
        return found

    def _pages(self, url: str, request: dict[str, Any], max_items: int) -> list[Document]:
        found: list[Document] = []
        asked: list[object] = []
        matched = 0
        while len(found) <= max_items and len(asked) < _MAX_PAGES:
            asked.append((url, request))
            page = fetch_document(url, self.progress, **request)
            if not isinstance(features := page.content.get("features"), list):
                raise _incomplete(url)
            found += [Document(page.url, each) for each in records(features)]
            count = page.content.get("numberMatched")
            matched = count if isinstance(count, int) else matched
            if not (link := next(page.links("next"), None)):
                if len(found) < matched:
                    raise _incomplete(url)
                return found
            url, request = page.target(link), _next_request(link, request)
            if (url, request) in asked:
                raise _incomplete(url)
        raise _too_many()

    def _with_collections(self, found: list[Document], root: Document) -> list[Item]:
        """Reads the collections too, since an item often leaves its licence to them."""
        urls = [each.web_address(next(each.links("collection"), {})) for each in found]
        distinct = list(dict.fromkeys(filter(None, urls)))
        read = in_parallel(self._collection, distinct, "Collections", self.progress.part(1, 1))
        collections: dict[str | None, Record] = dict(zip(distinct, read))
        return [
            Item(each, (collections.get(url, {}), root.content)) for each, url in zip(found, urls)
        ]

    def _collection(self, url: str) -> Record:
        try:
            return fetch_document(url, self.progress).content
        except UserError as error:
            self.progress.log(f"The licence of some scenes may be missing. {error}")
            return {}

    def _walk(self, root: Document) -> list[Item]:
        """Reads one level of the catalog after another, and only what meets the area."""
        level, seen, found, depth = [Item(root, ())], {root.url}, [], 0
        while level:
            found += [each for each in level if each.document.content.get("type") == "Feature"]
            below = {
                link.url: link
                for each in level
                for link in self._links_to_follow(each)
                if link.url not in seen
            }
            seen.update(below)
            if len(seen) > MAX_ITEMS:
                raise _too_many()
            depth += 1
            step = self.progress.part(1 - 0.5 ** (depth - 1), 1 - 0.5**depth)
            read = in_parallel(self._linked, list(below.values()), "Reading the catalog", step)
            level = [each for each in read if each]
        return found

    def _linked(self, link: _Link) -> Item | None:
        try:
            return Item(fetch_document(link.url, self.progress), link.parents)
        except WebError as error:
            if error.status not in _MISSING or not link.may_be_dead:
                raise
        self.progress.warn(f"The catalog links to {link.url}, which is missing. It was left out.")
        return None

    def _links_to_follow(self, item: Item) -> Iterator[_Link]:
        document, parents = item.document, (item.document.content, *item.parents)
        extent = record(document.content.get("extent"))
        boxes = [bbox_shape(each) for each in array(record(extent.get("spatial")).get("bbox"))]
        if boxes and not any(each is None or self.area.intersects(each) for each in boxes):
            return
        # Catalogs list events that are gone. But a collection of this area must be whole.
        is_in_collection = any("extent" in each for each in parents)
        for link in (*document.links("child"), *document.links("item")):
            tile = maxar.tile_bounds(url := document.target(link))
            if tile is None or self.area.intersects(tile):
                yield _Link(url, parents, link["rel"] == "child" and not is_in_collection)


def bbox_shape(bbox: object) -> BaseGeometry | None:
    """Returns the ground in a STAC bbox, which may have heights or cross the antimeridian."""
    with suppress(TypeError, ValueError, OverflowError):
        numbers = [float(each) for each in array(bbox)]
        west, south, east, north = numbers[:2] + numbers[len(numbers) // 2 :][:2]
        spans = [(west, east)] if west <= east else [(west, 180), (-180, east)]
        return shapely.MultiPolygon([shapely.box(a, south, b, north) for a, b in spans])
    return None


def _next_request(link: Record, request: dict[str, Any]) -> dict[str, Any]:
    """Returns the options of `fetch` for the link to the next page."""
    earlier = request if link.get("merge") else {}
    headers = {name: str(value) for name, value in record(link.get("headers")).items()}
    options = {"headers": earlier.get("headers", {}) | headers}
    if link.get("method") == "POST":
        options["json"] = earlier.get("json", {}) | record(link.get("body"))
    return options


def _incomplete(url: str) -> UserError:
    return UserError(
        f"The catalog {url} gave only a part of its list of scenes. Try again later, or choose "
        "another catalog."
    )


def _too_many() -> UserError:
    return UserError(
        f"The catalog has over {MAX_ITEMS:,} entries to read for this area. Give a smaller area, "
        "or the address of one collection as CATALOG."
    )
