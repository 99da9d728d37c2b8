import pytest
import shapely

from aftermath.engine.totals.zones import read_zones

NAMES, CODES = ["Les Cayes", "Torbeck"], ["HT0711", "HT0712"]
COUNTRY, ISO = ["Haiti"] * 2, ["HT"] * 2


@pytest.mark.parametrize(
    "fields",
    [
        {"ADM0_EN": COUNTRY, "ADM0_PCODE": ISO, "ADM2_PCODE": CODES, "ADM2_EN": NAMES},
        {"adm0_name": COUNTRY, "adm2_name": NAMES, "adm2_pcode": CODES, "adm0_pcode": ISO},
        {"GID_0": ISO, "GID_2": CODES, "NAME_1": ["Sud"] * 2, "NAME_2": NAMES},
        {"shapeID": CODES, "shapeName": NAMES, "shapeGroup": ISO},
        {"code": CODES, "commune": NAMES},
    ],
)
def test_names_and_codes_are_those_of_the_lowest_level(write_layer, fields):
    path = write_layer("zones.gpkg", shapely.box([0, 1], 0, [1, 2], 1), **fields)
    zones = read_zones(str(path), None, None)
    assert (zones.names, zones.codes) == (NAMES, CODES)
