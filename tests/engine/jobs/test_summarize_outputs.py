"""The deliverables of one run agree, speak to their reader, and keep users' text as text."""

import base64
import html
import io
import re
import xml.etree.ElementTree as ET
import zipfile
from collections import Counter
from datetime import date
from pathlib import Path

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from PIL import Image

from aftermath.engine.jobs import run_job
from aftermath.engine.reports import kmz
from aftermath.engine.runtime.progress import Progress
from aftermath.spec.errors import UserError
from aftermath.spec.grades import GRADES
from aftermath.spec.reviews import Review, ReviewFile
from aftermath.spec.style import GRADE_COLOURS

# Ten rows of twenty. The last row is under cloud, and the last column is sheds.
ROW, COLUMN = np.divmod(np.arange(200), 20)
LON, LAT, HALF = 10 + COLUMN * 4e-4, 45 + ROW * 4e-4, np.where(COLUMN == 19, 1e-5, 1e-4)
TRUTH, MODEL = np.minimum(ROW // 2, 3), np.where(ROW == 9, np.nan, np.minimum(ROW // 3, 3))
TITLE = "=1+1 <script>alert(1)</script> & $[name] {{ 7 * 7 }}"
ZONES = ["<r><t>South</t></r>", "=HYPERLINK(A1)", "Cloud\x07 ]]>", "http://far.example"]
SHEET = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"
ABOUT = """Pre-event date: 2020-05-01
Footprints: detected on the pre-event image
Footprints credit: © OpenStreetMap contributors
Missing footprints: 12%"""


def run(name, **values):
    plain = {key: each if isinstance(each, int) else str(each) for key, each in values.items()}
    return run_job(name, plain, Progress()).values()


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deliver")
    damage, zones, reviews = (folder / f"{each}.gpkg" for each in ("damage", "zones", "reviews"))
    fields = {
        **dict.fromkeys(("damage", "dmg_model"), MODEL),
        "dmg_review": MODEL * np.nan,
        "dmg_image": np.full(200, "post.tif", object),
        "confidence": MODEL * 0 + 0.5,
        "dmg_status": np.where(ROW < 9, "ok", "obscured").astype(object),
        "dmg_img_id": np.full(200, "0a1b2c3d:2021-08-15:", object),
        "Use": np.where(COLUMN == 0, "school", np.where(COLUMN < 9, "house", None)),
        "name": np.where(COLUMN == 0, "<b>École</b>", None),
    }
    houses, options = (
        shapely.box(LON - HALF, LAT - HALF, LON + HALF, LAT + HALF),
        {"geometry_type": "Polygon", "crs": "EPSG:4326"},
    )
    about = {"DESCRIPTION": ABOUT}
    pyogrio.raw.write(
        damage,
        shapely.to_wkb(houses),
        [*fields.values()],
        [*fields],
        layer_options=about,
        **options,
    )
    edges = 45 + np.array([-0.5, 4.5, 8.5, 9.5, 12]) * 4e-4
    bands = shapely.to_wkb(shapely.box(9.999, edges[:-1], 10.009, edges[1:]))
    texts = [np.array(each, object) for each in (ZONES, ["007", "008", "009", "010"])]
    pyogrio.raw.write(zones, bands, texts, ["name", "pcode"], **options)
    found = {"INPUT": f"{damage}|layername=damage", "REVIEWS": reviews}
    (file := ReviewFile(reviews)).create()
    queue = run("check", **found)
    turns = zip(np.subtract(queue["ids"][:60], 1), queue["samples"], queue["units"])
    file.add(Review(LON[n], LAT[n], GRADES[TRUTH[n]], "check", "Ana", *turn) for n, *turn in turns)
    green = np.random.default_rng(0).integers(30, 220, (3, 600, 1200))
    green[::2, :, 600:] //= 4  # only the east is green
    for name, values, cell in (
        ("IMAGE", green, 1e-5),
        ("POPULATION", np.full((1, 6, 12), 9), 1e-3),
    ):
        found[name], transform = (
            folder / f"{name}.tif",
            rasterio.Affine(cell, 0, 9.998, 0, -cell, 45.005),
        )
        with rasterio.open(
            found[name], "w", "GTiff", *values.shape[::-1], "EPSG:4326", transform, "uint8"
        ) as raster:
            raster.write(values.astype("uint8"))
    return found | {"ZONES": zones, "MIN_AREA": 20}


@pytest.fixture(scope="module")
def delivered(inputs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    names = {
        "OUTPUT": "a.gpkg",
        "EXPORT": "b.gpkg",
        "REPORT": "c.html",
        "WORKBOOK": "d.xlsx",
        "KMZ": "e.kmz",
    }
    heading = {"TITLE": TITLE, "EVENT_DATE": "14 Aug 2021", "EVENT_CODE": "EQ20210814HTI"}
    return run(
        "summarize", **inputs, **heading, **{key: folder / each for key, each in names.items()}
    )


def layer(path):
    return pyogrio.read_arrow(path, 0)[1].to_pydict()


def sheet(path, number):
    """Returns the rows of a sheet, as Excel would show them."""
    with zipfile.ZipFile(path) as archive:
        texts, cells = (
            ET.fromstring(archive.read(f"xl/{each}.xml"))
            for each in ("sharedStrings", f"worksheets/sheet{number}")
        )
    assert not [*cells.iter(f"{SHEET}f"), *cells.iter(f"{SHEET}hyperlink")]

    def value(cell):
        text = cell.findtext(f"{SHEET}v")
        return "".join(texts[int(text)].itertext()).strip() if cell.get("t") else float(text)

    rows = cells.iter(f"{SHEET}row")
    return [{n.get("r").rstrip("0123456789"): value(n) for n in row if len(n)} for row in rows]


def table(path, number):
    headings, *rows = sheet(path, number)
    return [{headings[column]: value for column, value in row.items()} for row in rows]


def words_of(path):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", Path(path).read_text("utf-8"))).split())


def test_the_whole_area_has_the_same_numbers_in_every_output(delivered):
    zones, page = layer(delivered["OUTPUT"]), words_of(delivered["REPORT"])
    summary = {row["A"]: list(row.values())[1:] for row in sheet(delivered["WORKBOOK"], 1) if row}
    exported, folders = (
        Counter(layer(delivered["EXPORT"])["dmg_grade"]),
        dict(pyogrio.list_layers(delivered["KMZ"])),
    )
    whole, truth = delivered["situation"]["whole"], TRUTH[(ROW < 9) & (COLUMN < 19)]
    for each in (*whole["classes"], *whole["sums"]):
        label, grades, count = each["label"], each["grades"], each["count"]
        estimate, low, high = each["corrected"].values()
        assert low <= np.isin(truth, grades).sum() <= high
        assert summary[label][:4] == [count, estimate, low, high]
        assert f"{label} {count} {estimate} {low} to {high}" in page
        assert sum(exported[grade] for grade in grades) == count
    for each, stem in zip(whole["classes"], ("none", "minor", "major", "destroy")):
        assert sum(zones[f"n_{stem}"]) == each["count"]
        name = f"{each['label']} ({each['count']})"
        assert pyogrio.read_info(delivered["KMZ"], name)["features"] == each["count"]
    assert (whole["assessed"], whole["not_assessed"], exported[None], exported[-1]) == (
        171,
        19,
        19,
        10,
    )
    assert "Not assessed (19)" in folders
    damaged = round(sum(zones["pop_damaged"]))
    assert summary["People in damaged buildings"] == [damaged]
    assert f"People in damaged buildings {damaged}" in page


def test_every_zone_is_listed_and_one_that_was_not_analysed_has_no_zeros(delivered):
    rows, zones = table(delivered["WORKBOOK"], 2), layer(delivered["OUTPUT"])
    page, names = words_of(delivered["REPORT"]), [each.replace("\x07", "") for each in ZONES]
    assert [(each["Zone"], each["Code"]) for each in rows] == list(zip(names, zones["pcode"]))
    assert zones["zone_name"] == names
    for index, row in enumerate(rows[:2]):
        ends = [row[f"Destroyed: 95% interval {each}"] for each in ("from", "to")]
        assert ends == [zones["lo_destroy"][index], zones["hi_destroy"][index]]
        assert row["Destroyed: corrected"] == int(zones["e_destroy"][index] + 0.5)
        assert "{:.0f} {:.0f} to {:.0f}".format(row["Destroyed: corrected"], *ends) in page
    for row in rows[2:]:
        assert row["Coverage"] == "Not analysed"
        assert not [each for each in row if "amage" in each or "estroyed" in each]
        assert f"{row['Zone']} {row['Code']} Not analysed" in page


def test_what_was_hit_adds_up_and_lists_the_schools(delivered):
    groups, schools = (table(delivered["WORKBOOK"], each) for each in (3, 4))
    sizes = {each["Value of use"]: each["Buildings assessed"] for each in groups}
    assert sizes == {"house": 72, "school": 9, "Not recorded": 90}
    grades = layer(delivered["EXPORT"])["dmg_grade"][::20]
    assert len(schools) == 10 - grades.count(0) > 5
    assert (schools[0]["Name"], schools[-1]["Damage"]) == ("<b>École</b>", "Not assessed")
    assert schools[-1]["Latitude"] == pytest.approx(LAT[-1])


def test_the_report_speaks_to_its_reader_and_shows_the_image(delivered):
    page = words_of(delivered["REPORT"])
    said = (TITLE, "Event: 2021-08-14", "before: 2020-05-01", "after: 2021-08-15", "About 12%")
    said += ("Checked on imagery", "Not validated in the field", "© OpenStreetMap contributors")
    said += ("buildings were detected",)
    assert [each for each in said if each not in page] == []
    assert not re.search("erified|halve|panel|No damage", page)
    source = Path(delivered["REPORT"]).read_text("utf-8")
    assert not re.search("<script|<b>École|<r>", source)
    picture = Image.open(io.BytesIO(base64.b64decode(re.search('base64,([^"]+)', source)[1])))
    red, green, _ = np.asarray(picture, int).T
    west, east = (each.mean() for each in np.array_split(green > red + 40, 2))
    assert west < 0.2 < 0.5 < east
    for colour, share in ((GRADE_COLOURS[0], 0.02), (GRADE_COLOURS[3], 0.005)):
        distances = np.abs(np.asarray(picture, int) - list(bytes.fromhex(colour[1:]))).max(axis=2)
        assert (distances < 20).mean() > share


def test_the_kmz_is_coloured_and_its_text_stays_text(delivered):
    with zipfile.ZipFile(delivered["KMZ"]) as archive:
        document = ET.fromstring(archive.read("doc.kml"))[0]
    first = document.find("{*}Folder/{*}Placemark")
    style = document.find(f"{{*}}Style[@id='{first.findtext('{*}styleUrl')[1:]}']")
    assert (
        bytes.fromhex(style.findtext("{*}LineStyle/{*}color"))[:0:-1].hex() == GRADE_COLOURS[3][1:]
    )
    assert document.findtext("{*}name") == TITLE
    assert "<b>École</b>" in {each.text for each in document.findall(".//{*}name")}
    drawn = shapely.from_wkb(pyogrio.raw.read(delivered["KMZ"], "Not assessed (19)")[2])
    assert drawn[0].bounds == pytest.approx(
        (9.9999, LAT[-1] - 1e-4, 10.0001, LAT[-1] + 1e-4), abs=1e-7
    )


def test_the_unosat_export_has_its_fields_beside_the_layers_own(delivered):
    found = layer(delivered["EXPORT"])
    first = {name: values[0] for name, values in found.items()}
    assert (
        first.items()
        >= {
            "confidence": 0.5,
            "SensorDate": date(2021, 8, 15),
            "EventCode": "EQ20210814HTI",
            "Settlement": ZONES[0],
            "Main_Dmg": "No Visible Damage",
            "FieldValid": "Not yet field validated",
        }.items()
    )
    assert found["Main_Dmg"] == found["dmg_class"]
    assert found["Notes"].count("Graded by a person") == delivered["verification"]["known"]
    assert set(shapely.get_type_id(shapely.from_wkb(found["geom"]))) == {3}


def test_two_classes_keep_the_figures_and_a_large_kmz_keeps_the_damage(
    inputs, delivered, tmp_path, monkeypatch
):
    monkeypatch.setattr(kmz, "MAX_WITH_UNDAMAGED", 100)
    outputs = {
        "OUTPUT": tmp_path / "a.gpkg",
        "EXPORT": tmp_path / "b.KMZ",
        "REPORT": tmp_path / "c.html",
    }
    found = run("summarize", **inputs, **outputs, CLASSES="two")
    _, damaged = found["situation"]["whole"]["classes"]
    assert damaged == delivered["situation"]["whole"]["sums"][0] | {"label": "Damaged"}
    assert layer(found["OUTPUT"]) == layer(delivered["OUTPUT"])
    assert not re.search("(?i)minor|major|destroyed", words_of(found["REPORT"]))
    with zipfile.ZipFile(found["EXPORT"]) as archive:
        text = archive.read("doc.kml").decode()
    assert text.count("<Placemark>") - 19 == text.count("<value>Damaged<") == damaged["count"]


def test_a_model_of_two_classes_is_not_reported_as_minor_damage(job, write_layer, tmp_path):
    chances = {"p_none": [0.9, 0.1], "p_minor": [0.1, 0.9], "p_major": [np.nan] * 2}
    points = write_layer("a.gpkg", shapely.points([5e5, 504e3], 3e6), damage=[0, 1], **chances)
    outputs = {
        "OUTPUT": tmp_path / "b.gpkg",
        "REPORT": tmp_path / "c.html",
        "KMZ": tmp_path / "d.kmz",
    }
    whole = job("summarize", INPUT=points, **outputs)["situation"]["whole"]
    assert [(each["label"], each["count"]) for each in whole["classes"] + whole["sums"]] == [
        ("No visible damage", 1),
        ("Damaged", 1),
    ]
    assert (
        shapely.from_wkb(pyogrio.raw.read(outputs["KMZ"], "Damaged (1)")[2][0]).geom_type == "Point"
    )
    with pytest.raises(UserError, match="points, which have no area"):
        job("summarize", INPUT=points, MIN_AREA=5, **outputs)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"MIN_AREA": 5000}, "Lower MIN_AREA"),
        ({"BREAKDOWN_FIELD": "kind"}, "no field 'kind'"),
        ({"EVENT_DATE": "01/02/2021"}, "year-month-day"),
        ({"EVENT_DATE": "2021-09-14"}, "2021-08-15, is before the event"),
        ({"PRE_DATE": "2021-08-16"}, "2021-08-16, is after"),
    ],
)
def test_a_mistake_is_refused_and_nothing_is_written(inputs, tmp_path, change, message):
    with pytest.raises(UserError, match=message):
        run(
            "summarize", **inputs | change, OUTPUT=tmp_path / "a.gpkg", WORKBOOK=tmp_path / "b.xlsx"
        )
    assert not list(tmp_path.glob("[ab].*"))
