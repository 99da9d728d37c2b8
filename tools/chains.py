"""Write the models for Processing's modeler that the plugin ships."""

from __future__ import annotations

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree as ET

from qgis.core import (
    QgsApplication,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildParameterSource,
    QgsProcessingModelOutput,
    QgsProcessingModelParameter,
)
from qgis.PyQt.QtCore import QPointF

from ..algorithms.definitions import definition
from ..algorithms.provider import CHAINS, Provider
from ..spec.jobs import ALGORITHMS
from .demo import start_qgis

# A step: its job; the chain's inputs that it takes; what it takes from earlier steps' OUTPUT; and
# the chain's name for each of its outputs.
Step = tuple[str, dict[str, str], dict[str, str], dict[str, str]]
_IMAGERY = {name: name for name in ("POST", "PRE", "FOOTPRINTS")}
_REVIEWS = {name: name for name in ("REVIEWS", "CARRY_OVER")}
_DELIVERED = {name: name for name in ("TITLE", "EVENT_DATE", "ZONES", "POPULATION")}
# For each chain's id: its title, its help and its steps.
DEFINITIONS: dict[str, tuple[str, str, list[Step]]] = {
    "assess-and-summarize": (
        "Assess damage and summarize it by zone",
        "Grades every building, and totals the grades by zone, with a situation report.",
        [
            ("assess", {**_IMAGERY, "MODEL": "MODEL", **_REVIEWS}, {}, {"OUTPUT": "damage"}),
            (
                "summarize",
                {"ZONES": "ZONES", **_REVIEWS, "IMAGE": "POST"},
                {"INPUT": "assess"},
                {"OUTPUT": "totals", "REPORT": "report"},
            ),
        ],
    ),
    "assess-and-deliver": (
        "Assess damage and write the map, the report and the data",
        "Grades every building, and writes a map, a report and a workbook with the same totals.",
        [
            ("assess", {**_IMAGERY, "MODEL": "MODEL", **_REVIEWS}, {}, {"OUTPUT": "damage"}),
            (
                "summarize",
                {**_DELIVERED, **_REVIEWS, "IMAGE": "POST"},
                {"INPUT": "assess"},
                {
                    "OUTPUT": "totals",
                    "REPORT": "report",
                    "WORKBOOK": "workbook",
                    "KMZ": "kmz",
                    "EXPORT": "export",
                },
            ),
            (
                "map",
                {"IMAGE": "POST", "PRE": "PRE", "ZONE_PAGES": "ZONE_PAGES"},
                {"INPUT": "assess", "ZONES": "summarize"},
                {"OUTPUT": "map"},
            ),
        ],
    ),
    "adapt-and-evaluate": (
        "Adapt a model, assess damage and evaluate it",
        "Adapts a model to some labels, grades every building, and measures that on other labels.",
        [
            ("crops", {**_IMAGERY, **{n: n for n in ("MODEL", "LABELS", "LABEL_FIELD")}}, {}, {}),
            ("adapt", {"MODEL": "MODEL"}, {"DATA": "crops"}, {"OUTPUT": "adapted"}),
            ("assess", _IMAGERY, {"MODEL": "adapt"}, {"OUTPUT": "damage"}),
            (
                "evaluate",
                {
                    "LABELS": "TEST_LABELS",
                    "LABEL_FIELD": "LABEL_FIELD",
                    "POST": "POST",
                    "PRE": "PRE",
                },
                {"INPUT": "assess"},
                {"REPORT": "report", "METRICS": "metrics"},
            ),
        ],
    ),
}
_REQUIRED = {
    "FOOTPRINTS": "Building footprints",
    "LABELS": "Labels to learn from",
    "TEST_LABELS": "Other labels, to measure on",
    "LABEL_FIELD": "Label field",
}


def build(title: str, text: str, steps: list[Step]) -> QgsProcessingModelAlgorithm:
    """The model of one of the DEFINITIONS."""
    model, source = QgsProcessingModelAlgorithm(title), QgsProcessingModelChildParameterSource
    model.setGroup("Chains")
    model.setHelpContent({"ALG_DESC": text, "SHORT_DESCRIPTION": text})
    for row, (job, inputs, links, outputs) in enumerate(steps):
        step = QgsProcessingModelChildAlgorithm(f"aftermath:{job}")
        step.setChildId(job)
        step.setDescription(ALGORITHMS[job].title)
        step.setPosition(QPointF(450, 60 + 170 * row))
        for parameter in ALGORITHMS[job].parameters:
            if own := inputs.get(parameter.name):
                _add_input(model, own, parameter)
                step.addParameterSources(parameter.name, [source.fromModelParameter(own)])
        for parameter_name, earlier in links.items():
            step.addParameterSources(parameter_name, [source.fromChildOutput(earlier, "OUTPUT")])
        results: dict[Any, QgsProcessingModelOutput] = {}
        for place, (output, own) in enumerate(outputs.items()):
            results[own] = QgsProcessingModelOutput(own, own)
            results[own].setChildOutputName(output)
            results[own].setPosition(QPointF(760, 70 + 170 * row + 50 * place))
        step.setModelOutputs(results)
        model.addChildAlgorithm(step)
    model.updateDestinationParameters()
    return model


def _add_input(model: Any, name: str, like: Any) -> None:
    if not model.parameterDefinition(name):
        changes = {"optional": False, "label": _REQUIRED[name]} if name in _REQUIRED else {}
        component = QgsProcessingModelParameter(name)
        component.setPosition(QPointF(130, 60 + 70 * len(model.parameterComponents())))
        model.addModelParameter(
            definition(replace(like, name=name, advanced=False, **changes)), component
        )
        model.setHelpContent({**model.helpContent(), name: model.parameterDefinition(name).help()})
        model.setParameterOrder([each.name() for each in model.parameterDefinitions()])


def save(model: QgsProcessingModelAlgorithm, path: Path) -> None:
    """Write a model with its XML attributes sorted. Qt gives them a new order in each run."""
    model.toFile(str(path))
    tree = ET.parse(path)
    for element in tree.iter():
        element.attrib = dict(sorted(element.attrib.items()))
    path.write_text(f"<!DOCTYPE model>\n{ET.tostring(tree.getroot(), 'unicode')}\n", "utf-8")


def main() -> None:
    with tempfile.TemporaryDirectory() as settings:
        application, provider = start_qgis(Path(settings)), Provider()
        QgsApplication.processingRegistry().addProvider(provider)
        for name, chain in DEFINITIONS.items():
            save(build(*chain), CHAINS / f"{name}.model3")
        application.exitQgis()


if __name__ == "__main__":
    main()
