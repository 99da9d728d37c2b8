import pyogrio
import pytest

from aftermath.engine.runtime import web


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(web, "FIRST_WAIT_S", 0)


@pytest.fixture
def download(job, open_data, tmp_path):  # noqa: ARG001
    """Runs a job on the test's server, and returns its results with the layer's columns."""

    def run(name, **arguments):
        output = tmp_path / "result.gpkg"
        output.unlink(missing_ok=True)
        try:
            results = job(name, **{"AREA": "10,10.01,20,20.01", "OUTPUT": output, **arguments})
        except Exception:
            assert not output.exists()
            raise
        return results | pyogrio.read_arrow(output, 0)[1].to_pydict()

    return run
