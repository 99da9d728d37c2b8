"""Every algorithm is started from Processing's own widgets, with the optional ones left alone."""

import time

import pytest
from qgis.core import (
    QgsApplication,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildParameterSource,
    QgsProcessingModelParameter,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt import sip
from qgis.PyQt.QtWidgets import QApplication, QComboBox, QDialog, QMessageBox, QTextEdit

from aftermath.algorithms.compat import OPTIONAL
from aftermath.algorithms.provider import CHAINS
from aftermath.bridge.worker import Worker
from aftermath.spec.errors import UserError
from aftermath.spec.jobs import ALGORITHMS

NAMES = [*ALGORITHMS, *(each.stem for each in CHAINS.glob("*.model3"))]


@pytest.fixture(scope="module")
def layers(processing, town):  # noqa: ARG001
    """A project with layers in it, which an optional widget could choose by mistake."""
    project = QgsProject.instance()
    project.clear()
    yield project.addMapLayers(
        [QgsRasterLayer(str(town.post), "post"), QgsVectorLayer(str(town.footprints), "buildings")]
    )
    project.clear()


@pytest.fixture(autouse=True)
def desktop(layers, monkeypatch):  # noqa: ARG001
    """Fails the test on a message box, and closes the dialogs after it."""
    for module in ("Postprocessing", "ParametersPanel", "BatchPanel"):
        monkeypatch.setattr(f"processing.gui.{module}.iface", None)  # the tests' is not whole
    refusals = []
    monkeypatch.setattr(QMessageBox, "warning", lambda *words: refusals.append(words[-1]))
    yield
    for dialog in QApplication.topLevelWidgets():
        if type(dialog).__module__.startswith("processing.") and isinstance(dialog, QDialog):
            sip.delete(dialog)
    assert not refusals


@pytest.fixture
def required(layers, photos):
    """Gives values for those inputs of an algorithm that have no default."""
    image, buildings = (each.id() for each in layers)
    by_type = {
        "raster": image,
        "multilayer": [image],
        "source": buildings,
        "field": "drawn",
        "string": "drawn",
        "file": str(photos),
    }
    return lambda algorithm: {
        each.name(): by_type[each.type()]
        for each in algorithm.parameterDefinitions()
        if not (each.isDestination() or each.flags() & OPTIONAL or each.defaultValue() is not None)
    }


def algorithm_named(name):
    return QgsApplication.processingRegistry().createAlgorithmById(f"aftermath:{name}")


def press_run(dialog):
    dialog.runButton().click()
    assert not dialog.messageBar().items()
    while dialog.cancelButton().isEnabled():
        QgsApplication.processEvents()
        time.sleep(0.005)


def run_in_dialog(algorithm, values, _):
    from processing.gui.AlgorithmDialog import AlgorithmDialog

    dialog, ended = AlgorithmDialog(algorithm), []
    dialog.setParameters(values)
    dialog.algorithmFinished.connect(lambda succeeded, _: ended.append(succeeded))
    press_run(dialog)
    assert "not compatible" not in dialog.findChild(QTextEdit, "txtLog").toPlainText()
    return ended


def run_in_batch(algorithm, values, folder):
    from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog

    dialog = BatchAlgorithmDialog(algorithm)
    table, context = dialog.mainWidget(), dialog.processingContext()
    for name, value in values.items():
        table.wrappers[0][table.parameter_to_column[name]].setParameterValue(value, context)
    for output in algorithm.destinationParameterDefinitions():
        if not output.flags() & OPTIONAL:
            cell = table.tblParameters.cellWidget(1, table.parameter_to_column[output.name()])
            cell.setValue(str(folder / f"{output.name()}.{output.defaultFileExtension()}"))
    press_run(dialog)


def run_in_model(algorithm, values, _):
    from processing.modeler.ModelerParametersDialog import ModelerParametersDialog
    from processing.tools.dataobjects import createContext

    model = QgsProcessingModelAlgorithm("model")
    for name in values:
        like = algorithm.parameterDefinition(name).clone()
        model.addModelParameter(like, QgsProcessingModelParameter(name))
    dialog = ModelerParametersDialog(algorithm, model)
    for name in values:
        source = QgsProcessingModelChildParameterSource.fromModelParameter(name)
        dialog.widget.widget.wrappers[name].setWidgetValue(source)
    model.addChildAlgorithm(dialog.createAlgorithm())
    assert model.validate() == (True, [])
    model.run(values, createContext(), QgsProcessingFeedback())


@pytest.mark.parametrize("run", [run_in_dialog, run_in_batch, run_in_model])
@pytest.mark.parametrize("name", NAMES)
def test_widgets_that_are_left_alone_give_the_defaults(name, run, required, tmp_path, monkeypatch):
    sent = []

    def stop_at_the_engine(_, job, arguments, *__, **___):
        sent.append((job, arguments))
        raise UserError("The test ends here.")

    monkeypatch.setattr(Worker, "run", stop_at_the_engine)
    algorithm = algorithm_named(name)
    values = required(algorithm)
    run(algorithm, values, tmp_path)
    ((job, arguments),) = sent
    if name == "map":
        del values["IMAGE"]  # QGIS draws it, and the engine only counts
    for parameter in job.parameters:
        value = arguments[parameter.name]
        if parameter.name in values or parameter.required:
            assert value, parameter.name
        elif not parameter.kind.name.startswith("OUTPUT"):
            assert value == parameter.default, parameter.name
        elif value and parameter.kind.name == "OUTPUT_FILE":
            assert value.endswith(f".{parameter.extension}")


def test_assess_runs_from_its_dialog_and_loads_its_result(required):
    algorithm = algorithm_named("assess")
    assert run_in_dialog(algorithm, required(algorithm) | {"FOOTPRINTS": "buildings"}, None) == [
        True
    ]
    (result,) = QgsProject.instance().mapLayersByName("Building damage")
    assert {each["dmg_status"] for each in result.getFeatures()} == {"post-only", "outside"}
    assert result.renderer().classAttribute() == "damage"


@pytest.mark.parametrize(
    ("name", "fitting", "other"),
    [
        ("assess", "earthquake-aerial", "drone-anomaly"),
        ("assess-and-summarize", "earthquake-aerial", "drone-anomaly"),
        ("heatmap", "drone-anomaly", "satellite"),
    ],
)
def test_the_model_is_chosen_from_a_list_or_as_a_file(name, fitting, other):
    from processing.gui.AlgorithmDialog import AlgorithmDialog

    dialog = AlgorithmDialog(algorithm_named(name))
    model = dialog.mainWidget().wrappers["MODEL"]
    names = model.wrappedWidget().findChild(QComboBox)
    assert names.findText(other) < 0
    names.setCurrentIndex(names.findText(fitting))
    assert model.parameterValue() == fitting
    model.wrappedWidget().setFilePath("/mine.safetensors")  # as its button does
    assert model.parameterValue() == names.currentText() == "/mine.safetensors"
    assert model.parameterDefinition().checkValueIsAcceptable(fitting, QgsProcessingContext())


def test_the_modeler_lists_the_models_too():
    from processing.modeler.ModelerParametersDialog import ModelerParametersDialog

    model = QgsProcessingModelAlgorithm("model")
    dialog = ModelerParametersDialog(algorithm_named("assess"), model)
    boxes = dialog.widget.widget.wrappers["MODEL"].findChildren(QComboBox)
    (names,) = (each for each in boxes if each.currentText() == "satellite")
    names.setCurrentIndex(names.findText("earthquake-aerial"))
    (source,) = dialog.createAlgorithm().parameterSources()["MODEL"]
    assert source.staticValue() == "earthquake-aerial"
