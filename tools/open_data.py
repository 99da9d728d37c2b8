"""For tests and benchmarks: stand-ins on loopback for the services of imagery and footprints."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs

import numpy as np
import pyarrow as pa
import pyogrio.raw
import rasterio
import rasterio.shutil
import shapely
from pyarrow import parquet
from pyproj import Transformer
from shapely.geometry import mapping

from ..spec.services import CATALOGS, OSM, OVERTURE
from .file_server import Answer, FileServer
from .town import CRS, Town

EVENT_DATE = "2024-05-09"  # between the town's two images
RELEASE = "2024-04-16.0"
COG = "image/tiff; application=geotiff; profile=cloud-optimized"
_CORNERS = ("xmin", "ymin", "xmax", "ymax")

Json = dict[str, Any]


class OpenData(FileServer):
    """Serves Overture's files, an Overpass server and a static catalog, all empty at first."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.overpass = Overpass()
        self.routes["/api/interpreter"] = self.overpass.answer
        self.area = ""  # the town's extent, once it is added
        self.variables = {  # for the environment, to lead each service here
            OVERTURE.variable: f"{self.url}/overture/catalog.json",
            OSM.variable: f"{self.url}/api/interpreter",
            **{each.variable: f"{self.url}/events/catalog.json" for each in CATALOGS.values()},
        }

    def put(self, path: str, document: object) -> str:
        """Serves a JSON document, and returns its address."""
        self._new_file(path).write_text(json.dumps(document), encoding="utf-8")
        return f"{self.url}/{path}"

    def _new_file(self, path: str) -> Path:
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        return self.folder / path

    def add_town(self, town: Town) -> None:
        """Serves the town's images as COGs, and its buildings from both sources."""
        for phase, path in (("pre", town.pre), ("post", town.post)):
            cog = self._new_file(f"events/storm/{phase}.tif")
            rasterio.shutil.copy(path, cog, driver="COG", compress="deflate", blocksize=256)
            with rasterio.open(path) as image:
                outline, day = _in_degrees(shapely.box(*image.bounds)), image.tags()
            item = stac_item(phase, outline, f"{day['ACQUISITION_DATE']}T16:30:00Z")
            item["assets"]["visual"]["file:size"] = cog.stat().st_size
            self.put(f"events/storm/{phase}.json", item)
        storm = stac_collection(outline, item=["pre.json", "post.json"]) | {"license": "CC-BY-4.0"}
        self.put("events/storm/collection.json", storm)
        self.put("events/catalog.json", stac_catalog(child=["storm/collection.json"]))
        west, south, east, north = outline.bounds
        self.area = f"{west},{east},{south},{north}"
        houses = _in_degrees(shapely.from_wkb(pyogrio.raw.read(town.footprints)[2]))
        self.overpass.elements = [osm_way(n, each) for n, each in enumerate(houses, 1)]
        self.add_overture_release(RELEASE, [overture_table(houses)])

    def add_overture_release(self, name: str, tables: list[Any], group_rows: int = 40) -> None:
        """Writes a file for each table, and an index as Overture's. It lists a type not served."""
        root, index = f"overture/{name}", []
        for number, table in enumerate([*tables, tables[0]]):
            kind = "building" if number < len(tables) else "building_part"
            path = f"{root}/theme=buildings/type={kind}/part-{number:05}.zstd.parquet"
            if kind == "building":
                parquet.write_table(table, self._new_file(path), group_rows, compression="zstd")
            bounds = shapely.total_bounds(shapely.from_wkb(table["geometry"].to_numpy()))
            assets = {"aws": {"href": f"{self.url}/{path}"}, "aws-s3": {"href": f"s3://b/{path}"}}
            index.append(
                {"collection": None, "bbox": dict(zip(_CORNERS, bounds)), "assets": assets}
            )
        parquet.write_table(pa.Table.from_pylist(index), self.folder / root / "collections.parquet")
        releases = [each.name for each in (self.folder / "overture").iterdir() if each.is_dir()]
        catalog = stac_catalog(child=[f"./{each}/catalog.json" for each in releases])
        self.put("overture/catalog.json", catalog | {"latest": max(releases)})


def _in_degrees(shapes: Any) -> Any:
    transform = Transformer.from_crs(CRS, "EPSG:4326", always_xy=True).transform
    return shapely.transform(shapes, lambda xy: np.column_stack(transform(*xy.T)))


def stac_catalog(**links: list[str]) -> Json:
    """Returns a catalog with links of each given kind, such as child or item."""
    return {
        "type": "Catalog",
        "stac_version": "1.1.0",
        "id": "open-data",
        "description": "Drawn places",
        "links": [{"rel": kind, "href": each} for kind, hrefs in links.items() for each in hrefs],
    }


def stac_collection(ground: shapely.Polygon, **links: list[str]) -> Json:
    """Returns a collection whose extent is the bounds of `ground`."""
    extent = {"spatial": {"bbox": [ground.bounds]}, "temporal": {"interval": [[None, None]]}}
    return stac_catalog(**links) | {"type": "Collection", "extent": extent, "license": "other"}


def stac_item(name: str, outline: shapely.Polygon, time: str, **properties: object) -> Json:
    """Returns an item whose image is the file `name`.tif beside it."""
    return {
        "type": "Feature",
        "stac_version": "1.1.0",
        "id": name,
        "collection": "open-data",
        "geometry": mapping(outline),
        "bbox": outline.bounds,
        "properties": {"datetime": time, "gsd": 0.5, **properties},
        "assets": {"visual": {"href": f"./{name}.tif", "type": COG, "roles": ["visual"]}},
        "links": [],
    }


def overture_table(shapes: Any, **changes: list[Any]) -> Any:
    """Returns buildings in Overture's schema, without its columns about roofs and facades."""
    count, text = len(shapes), pa.string()
    source = pa.struct([("property", text), ("dataset", text), ("record_id", text)])
    names = pa.struct([("primary", text), ("common", pa.map_(text, text))])
    ids = np.random.default_rng(count).bytes(16 * count).hex(" ", 16).split()
    columns = {
        "id": (text, ids),
        "geometry": (pa.binary(), shapely.to_wkb(shapes)),
        "bbox": (
            pa.struct([(each, pa.float64()) for each in _CORNERS]),
            [dict(zip(_CORNERS, each)) for each in shapely.bounds(shapes).tolist()],
        ),
        "version": (pa.int32(), [1] * count),
        "sources": (
            pa.list_(source),
            [[{"property": "", "dataset": OSM.title, "record_id": f"w{n[:8]}@1"}] for n in ids],
        ),
        "subtype": (text, None),
        "class": (text, None),
        "height": (pa.float64(), None),
        "names": (names, None),
        "is_underground": (pa.bool_(), [False] * count),
    }
    arrays = {
        name: pa.array(changes.get(name, [None] * count if values is None else values), kind)
        for name, (kind, values) in columns.items()
    }
    geometry = {"encoding": "WKB", "geometry_types": ["Polygon", "MultiPolygon"]}
    geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": geometry}}
    return pa.table(arrays, metadata={"geo": json.dumps(geo)})


def osm_way(number: int, outline: shapely.Polygon, tags: Json | None = None) -> Json:
    """Returns a way as Overpass writes it for `out geom`."""
    points = [{"lat": y, "lon": x} for x, y in shapely.get_coordinates(outline).round(7).tolist()]
    return {"type": "way", "id": number, "geometry": points, "tags": tags or {"building": "yes"}}


@dataclass
class Overpass:
    """Answers a query by its box, date and keys. It is no parser of Overpass's language."""

    elements: list[Json] = field(default_factory=list)
    deleted: dict[int, str] = field(default_factory=dict)  # the day, by an element's id
    max_elements: int = 10**9  # with more, a query times out halfway
    queries: list[str] = field(default_factory=list)

    def answer(self, _: str, body: bytes) -> Answer:
        self.queries.append(query := parse_qs(body.decode())["data"][0])
        south, west, north, east = map(float, re.findall(r"\(([-\d.,]+)\)", query)[0].split(","))
        day = [*re.findall(r'\[date:"(\d{4}-\d\d-\d\d)T', query), "9998"][0]
        found = [
            each
            for each in self.elements
            if day < self.deleted.get(each["id"], "9999")
            and any(f'["{key}"]' in query for key in each["tags"])
            and any(
                point and south <= point["lat"] <= north and west <= point["lon"] <= east
                for way in each.get("members", [each])
                for point in way["geometry"]
            )
        ]
        reply: Json = {"osm3s": {"timestamp_osm_base": "2024-06-01T08:00:02Z"}}
        reply["elements"] = found[: self.max_elements]
        if len(found) > self.max_elements:
            reply["remark"] = 'runtime error: Query timed out in "print" after 121 seconds.'
        return 200, {"Content-Type": "application/json"}, json.dumps(reply).encode()
