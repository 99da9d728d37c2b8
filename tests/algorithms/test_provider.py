import json
from dataclasses import make_dataclass
from pathlib import Path

import pytest
from qgis.core import QgsApplication, QgsProcessingContext, QgsProcessingException

from aftermath.algorithms.job import JobAlgorithm
from aftermath.algorithms.request import RequestReader
from aftermath.spec.declaration import Job, Results, argument
from aftermath.spec.jobs import ALGORITHMS
from aftermath.spec.parameters import Kind, Parameter


@pytest.mark.usefixtures("processing")
@pytest.mark.parametrize("job", ALGORITHMS.values(), ids=ALGORITHMS)
def test_each_job_is_an_algorithm_with_help_and_an_icon(job):
    algorithm = QgsApplication.processingRegistry().algorithmById(f"aftermath:{job.name}")
    definitions = algorithm.parameterDefinitions()
    assert [each.name() for each in definitions] == [each.name for each in job.parameters]
    assert all(each.help() for each in definitions)
    for parameter, definition in zip(job.parameters, definitions):
        assert definition.checkValueIsAcceptable(None) != parameter.required, parameter.name
        assert all(map(definition.checkValueIsAcceptable, parameter.choices + parameter.bundled))
        if parameter.kind is Kind.MODEL and parameter.default:
            assert parameter.default in parameter.bundled
    assert algorithm.shortDescription() in algorithm.shortHelpString()
    assert not algorithm.icon().pixmap(24).isNull()


def test_every_kind_of_parameter_reaches_the_engine_as_plain_json(town, tmp_path):
    details = {"choices": ("a", "b"), "parents": ("FEATURES",), "extension": "json"}
    fields = [
        (kind.name, str, argument(Parameter(kind.name, kind, "Label", "Help", **details)))
        for kind in Kind
        if kind is not Kind.LIST  # only the panel can give one
    ]
    job = Job("sample", "Sample", "Help", make_dataclass("Arguments", fields), Results)
    unchanged = {
        "RASTER": str(town.post),
        "LAYER": str(town.pre),
        "FEATURES": str(town.footprints),
        "AREA": "1,2,3,4 [EPSG:4326]",
        "FILE": str(town.footprints),
        "FOLDER": str(tmp_path),
        "MODEL": "satellite",
        "OUTPUT_RASTER": str(tmp_path / "a.tif"),
        "OUTPUT_FILE": str(tmp_path / "a.json"),
        "OUTPUT_FOLDER": str(tmp_path / "a"),
    }
    given_and_sent = {
        "RASTERS": (str(town.post), [str(town.post)]),
        "FIELD": ("drawn", "drawn"),
        "DATA": ("/a; /b", ["/a", "/b"]),
        "CHOICE": ("B", "b"),
        "INTEGER": ("3", 3),
        "NUMBER": ("0.5", 0.5),
        "TEXT": (7, "7"),
        "OUTPUT_LAYER": ("memory:", None),
    }
    given = {name: pair[0] for name, pair in given_and_sent.items()}
    sent = {name: pair[1] for name, pair in given_and_sent.items()}
    algorithm, context = JobAlgorithm(job).create(), QgsProcessingContext()
    request = RequestReader(algorithm, unchanged | given, context).read(job)
    assert json.loads(json.dumps(request.arguments)) == unchanged | sent


def test_labelled_crops_chain_into_evaluate(processing, inputs, assess):
    labelled = inputs | {"LABEL_FIELD": "drawn", "OUTPUT": "TEMPORARY_OUTPUT"}
    crops = processing.run("aftermath:crops", labelled)["OUTPUT"]
    results = processing.run("aftermath:evaluate", {"DATA": crops, "METRICS": "TEMPORARY_OUTPUT"})
    found = json.loads(Path(results["METRICS"]).read_text())
    graded = [each for each in assess().getFeatures() if each["dmg_status"] == "ok"]
    assert found["buildings"] == len(graded)
    agreeing = sum(each["damage"] == each["drawn"] for each in graded)
    assert found["accuracy"] == pytest.approx(agreeing / len(graded), abs=0.03)


def test_a_damage_layer_is_evaluated_into_a_styled_map(processing, assess):
    parameters = {"INPUT": assess(), "LABEL_FIELD": "drawn", "BREAKDOWN": "dmg_status"}
    errors = processing.run("aftermath:evaluate", parameters | {"OUTPUT": "memory:"})["OUTPUT"]
    assert errors.renderer().classAttribute() == "outcome"
    assert all(feature["ref_grade"] == feature["drawn"] for feature in errors.getFeatures())


def test_an_unknown_label_field_is_refused_with_the_choices(processing, inputs):
    parameters = inputs | {"LABEL_FIELD": "grade", "OUTPUT": "TEMPORARY_OUTPUT"}
    with pytest.raises(QgsProcessingException, match=r"no field 'grade'.*address, drawn"):
        processing.run("aftermath:crops", parameters)
