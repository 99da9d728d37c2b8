import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from aftermath.engine.crops import extraction
from aftermath.engine.damage.assessment import Assessor
from aftermath.engine.inference import predictor
from aftermath.engine.runtime import cache as caching
from aftermath.engine.runtime.progress import Progress
from aftermath.spec.errors import Cancelled


def test_an_interrupted_run_resumes_even_after_a_torn_write(assess, job, clean, cache, monkeypatch):
    monkeypatch.setattr(extraction, "_BLOCK_PX", 150)
    monkeypatch.setattr(predictor, "_BATCH_PIXELS", {"cpu": 80_000})
    progress, append = Progress(), caching.Journal.append

    def append_once(journal, records):
        append(journal, records)
        progress.cancel.set()

    monkeypatch.setattr(caching.Journal, "append", append_once)
    with pytest.raises(Cancelled):
        assess(progress=progress)
    with next(cache.rglob("records")).open("ab") as records:
        records.write(b"torn")
    resumed = assess()
    assert any(line.startswith("Resuming after") for line in job.log)
    assert (resumed["damage"], resumed["dmg_status"]) == (clean["damage"], clean["dmg_status"])
    monkeypatch.setattr(Assessor, "_computed", None)
    assert assess() == resumed


def test_changed_pixels_or_outlines_are_never_served_from_it(
    assess, town, outlines, rewrite, write_layer
):
    first = assess(POST=rewrite(town.post, "post.tif"))
    assert assess(POST=rewrite(town.post, "post.tif", np.fliplr))["damage"] != first["damage"]
    usual = assess(FOOTPRINTS=write_layer("b.gpkg", outlines))
    assert (
        assess(FOOTPRINTS=write_layer("b.gpkg", outlines[::-1]))["damage"] == usual["damage"][::-1]
    )


def test_it_stays_under_its_cap(cache, monkeypatch):
    monkeypatch.setattr(caching, "MAX_BYTES", 2500)
    for age, key in enumerate("abcd"):
        with caching.open_journal(key, np.dtype("u1"), 1000) as journal:
            journal.append(np.zeros(1000, "u1"))
        os.utime(caching.cache_folder() / "journals" / key, (age, age))
    assert sorted(each.parent.name for each in cache.rglob("records")) == ["c", "d"]


def test_two_jobs_at_once_and_a_job_without_a_cache_agree(assess, clean, tmp_path, monkeypatch):
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda name: assess(OUTPUT=tmp_path / f"{name}.gpkg"), "ab"))
    monkeypatch.setenv(caching.VARIABLE, str(tmp_path / "a.gpkg"))  # a file, not a folder
    assert [each["damage"] for each in (*results, assess())] == [clean["damage"]] * 3


def test_the_key_depends_on_the_code_of_the_engine_and_the_models():
    names = {"/".join(each.parts[-3:]) for each in caching.source_files()}
    assert {"engine/crops/extraction.py", "models/damage/network.py"} <= names


@pytest.mark.parametrize("harm", ["none", "lost", "cut", "zeroed", "removed while open"])
def test_a_summary_is_never_served_without_all_its_records(cache, harm):
    if harm == "removed while open" and os.name == "nt":
        pytest.skip("Windows removes no open file")

    def journal():
        return caching.open_journal("key", np.dtype("u1"), 300)

    with journal() as written:
        (path,) = cache.rglob("records")
        for number in (1, 2, 3):
            written.append(np.full(100, number, "u1"))
            if harm == "removed while open":
                path.unlink(missing_ok=True)
        written.finish(b"done")
    if harm == "lost":
        path.unlink()
    elif harm == "cut":
        path.write_bytes(path.read_bytes()[:150])
    elif harm == "zeroed":
        path.write_bytes(path.read_bytes().replace(b"\2" * 100, bytes(100)))
    with journal() as read:
        found = [int(each) for chunk in read.records() for each in chunk[::100]]
        assert found == {"none": [1, 2, 3], "cut": [1], "zeroed": [1]}.get(harm, [])
        assert read.summary() == (b"done" if harm == "none" else b"")
