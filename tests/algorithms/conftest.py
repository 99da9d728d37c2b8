import pytest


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
