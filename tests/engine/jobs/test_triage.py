import csv
import re

import numpy as np
import pyogrio
import pytest
import shapely
from PIL import Image

from aftermath.spec.errors import UserError


@pytest.fixture
def triage(job, photos, tmp_path):
    def run(**changes):
        usual = {"PHOTOS": photos, "OUTPUT": tmp_path / "ranked.gpkg", "DEVICE": "cpu"}
        table = pyogrio.read_arrow(job("triage", **{**usual, **changes})["OUTPUT"], 0)[1]
        return {row["photo"]: row for row in table.to_pylist()}

    return run


def test_photos_are_ranked_placed_and_shown(triage, tmp_path):
    rows = triage(REPORT=tmp_path / "sheet.html")
    assert [row["rank"] for row in rows.values()] == [1, 2, 3, 4, None]
    assert rows["ruins.jpg"]["score"] > rows["=intact <b>.JPG"]["score"]
    assert shapely.from_wkb(rows["ruins.jpg"]["geom"]).equals_exact(shapely.Point(-87, 30.5), 1e-6)
    assert rows["day 2/panorama.png"]["geom"] is None
    assert "damaged" in rows["broken.jpg"]["problem"]
    page = (tmp_path / "sheet.html").read_text()
    assert re.findall('(?:src|href)="([^;]*)', page) == ["data:image/jpeg"] * 4
    assert "broken.jpg" in page
    assert "intact &lt;b&gt;" in page


def test_an_area_leaves_out_only_the_photos_from_elsewhere(triage):
    rows = triage(AREA="10,11,50,51")
    assert "day 2/panorama.png" in rows
    assert not any(each["geom"] for each in rows.values())
    assert "ruins.jpg" in triage(AREA="-87.001,-86.999,30.499,30.501")


def test_exif_rotation_is_honoured(triage):
    rows = triage()
    assert rows["sideways.jpg"]["score"] == pytest.approx(rows["ruins.jpg"]["score"], rel=0.2)


def test_a_panorama_scores_as_its_worst_part(triage, photos, tmp_path):
    (folder := tmp_path / "halves").mkdir()
    with Image.open(photos / "day 2" / "panorama.png") as panorama:
        for number, half in enumerate(np.hsplit(np.asarray(panorama), 2)):
            Image.fromarray(half).save(folder / f"{number}.png")
    worst = max(row["score"] for row in triage(PHOTOS=folder).values())
    assert triage()["day 2/panorama.png"]["score"] == pytest.approx(worst, rel=0.05)


def test_a_zone_lifts_its_photos_and_one_without_a_position_is_not_buried(triage, write_layer):
    zones = [shapely.box(9, -6, 11, -4), shapely.box(-88, 30, -86, 31)]
    layer = write_layer("zones.geojson", zones, "EPSG:4326", weight=[1e9, 0])
    rows = triage(HAZARD=layer, HAZARD_FIELD="weight")
    assert rows["=intact <b>.JPG"]["rank"] < rows["ruins.jpg"]["rank"]
    assert rows["day 2/panorama.png"]["rank"] < rows["ruins.jpg"]["rank"]
    assert rows["day 2/panorama.png"]["hazard"] is None
    constant = triage(HAZARD="2.5")["ruins.jpg"]
    assert constant["priority"] == pytest.approx(2.5 * constant["score"])


def test_a_table_holds_no_formula(job, photos, tmp_path):
    job("triage", PHOTOS=photos, OUTPUT=tmp_path / "ranked.csv")
    rows = list(csv.DictReader((tmp_path / "ranked.csv").read_text("utf-8-sig").splitlines()))
    assert "'=intact <b>.JPG" in {row["photo"] for row in rows}
    assert "overlay" not in rows[0]


def test_a_folder_without_usable_photos_is_named(triage, tmp_path):
    with pytest.raises(UserError, match="holds no photos"):
        triage(PHOTOS=tmp_path)
    (tmp_path / "a.heic").write_text("x")
    with pytest.raises(UserError, match="No photo in"):
        triage(PHOTOS=tmp_path)
