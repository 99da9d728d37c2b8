import pytest
from qgis.core import QgsNetworkAccessManager, QgsRenderContext, QgsSettings
from qgis.PyQt.QtNetwork import QNetworkProxy

from aftermath.spec.provenance import read_provenance
from aftermath.spec.services import OPENAERIALMAP, OSM
from aftermath.tools.open_data import EVENT_DATE


@pytest.fixture
def settings(open_data, town, monkeypatch):
    """Only QGIS's settings lead to the server, which is also QGIS's proxy."""
    open_data.add_town(town)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    for service in (OPENAERIALMAP, OSM):
        QgsSettings().setValue(service.setting, open_data.variables[service.variable])
        monkeypatch.setenv(service.variable, "no-address")
    network = QgsNetworkAccessManager.instance()
    proxy = QNetworkProxy(QNetworkProxy.ProxyType.HttpProxy, *open_data.server_address)
    network.setFallbackProxyAndExcludes(proxy, [], [])
    yield
    network.setFallbackProxyAndExcludes(QNetworkProxy(), [], [])
    QgsSettings().remove("aftermath/addresses")


@pytest.mark.usefixtures("settings")
def test_an_area_and_a_date_lead_to_a_damage_layer_with_its_credits(processing, open_data):
    given = {"AREA": open_data.area, "EVENT_DATE": EVENT_DATE, "OUTPUT": "TEMPORARY_OUTPUT"}
    found = processing.run("aftermath:imagery", given)
    buildings = processing.run("aftermath:footprints", given | {"SOURCE": "osm"})["OUTPUT"]
    assert all(each.target.startswith(open_data.url) for each in open_data.requests)  # by proxy

    scenes, context = found.pop("OUTPUT"), QgsRenderContext()
    scenes.renderer().startRender(context, scenes.fields())
    colours = {}
    for each in scenes.getFeatures():
        context.expressionContext().setFeature(each)
        colours[each["phase"]] = scenes.renderer().symbolForFeature(each, context).color().name()
    scenes.renderer().stopRender(context)
    assert colours == {"post": "#e8590c", "pre": "#2b8cbe"}

    inputs = found | {"FOOTPRINTS": buildings, "OUTPUT": "TEMPORARY_OUTPUT"}
    damage = processing.run("aftermath:assess", inputs)["OUTPUT"]
    assert damage.featureCount() == buildings.featureCount() > 90
    assert {0, 3} <= {each["damage"] for each in damage.getFeatures() if each["damage"] in range(4)}
    assert read_provenance(damage.metadata().abstract()).items() >= {
        ("Footprints", "OpenStreetMap, as of 2024-05-08"),
        ("Footprints credit", "© OpenStreetMap contributors"),
        ("Footprints licence", "ODbL 1.0"),
        ("Imagery credit", "OpenAerialMap"),
        ("Imagery licence", "CC-BY-4.0"),
    }
