import pytest
from qgis.core import QgsApplication

from aftermath.algorithms.provider import Provider


@pytest.fixture(scope="session")
def processing(qgis_processing):  # noqa: ARG001
    """QGIS's `processing` module, with the provider loaded."""
    import processing

    provider = Provider()
    QgsApplication.processingRegistry().addProvider(provider)
    yield processing
    QgsApplication.processingRegistry().removeProvider(provider)


@pytest.fixture
def inputs(town):
    return {"PRE": str(town.pre), "POST": str(town.post), "FOOTPRINTS": str(town.footprints)}


@pytest.fixture
def assess(processing, inputs):
    """Assesses the town, with these parameters changed, and gives the output."""

    def run(feedback=None, **changes):
        parameters = inputs | {"OUTPUT": "TEMPORARY_OUTPUT"} | changes
        return processing.run("aftermath:assess", parameters, feedback=feedback)["OUTPUT"]

    return run
