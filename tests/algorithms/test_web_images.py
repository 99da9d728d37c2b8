import pytest
from qgis.core import QgsProcessingContext, QgsProcessingException, QgsProject, QgsVectorLayer

from aftermath.algorithms.job import JobAlgorithm
from aftermath.algorithms.request import RequestReader
from aftermath.spec.jobs.assess import ASSESS
from aftermath.tools.open_data import EVENT_DATE


def test_qgis_does_not_open_an_address_itself(inputs, tmp_path):
    address = f"http://127.0.0.1:9/a&type=xyz&url=file://{tmp_path}/{{z}}/{{x}}/{{y}}.png"
    algorithm, context = JobAlgorithm(ASSESS), QgsProcessingContext()
    algorithm.initAlgorithm()
    parameters = inputs | {"POST": address, "OUTPUT": str(tmp_path / "damage.gpkg")}
    request = RequestReader(algorithm, parameters, context).read(ASSESS)
    assert (request.arguments["POST"], request.copiers) == ([address], {})


def test_the_scenes_that_were_found_or_a_selection_of_them_are_an_image(
    assess, processing, open_data, town, tmp_path
):
    open_data.add_town(town)
    search = {
        "AREA": open_data.area,
        "EVENT_DATE": str(EVENT_DATE),
        "OUTPUT": str(tmp_path / "scenes.gpkg"),
    }
    scenes = QgsVectorLayer(processing.run("aftermath:imagery", search)["OUTPUT"], "Scenes")
    QgsProject.instance().addMapLayer(scenes)
    result = assess(PRE=scenes, POST=scenes)
    assert "ok" in {each["dmg_status"] for each in result.getFeatures()}
    scenes.selectByExpression("phase = 'pre'")
    with pytest.raises(QgsProcessingException, match="which scene from after the event"):
        assess(PRE=None, POST=scenes)
    QgsProject.instance().removeMapLayer(scenes)
