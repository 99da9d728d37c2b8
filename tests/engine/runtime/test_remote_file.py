import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from aftermath.engine.runtime import range_cache, web
from aftermath.engine.runtime.cache import cache_folder
from aftermath.engine.runtime.progress import Progress
from aftermath.engine.runtime.ranges import merged, without
from aftermath.engine.runtime.remote_file import Download, RemoteFile
from aftermath.engine.runtime.web_errors import FileChanged, WebError
from aftermath.spec.errors import Cancelled, UserError
from aftermath.tools.file_server import Fault, FileServer

SIZE = 3_000_000
CONTENT, OTHER = (random.Random(seed).randbytes(SIZE) for seed in (0, 1))


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr(web, "FIRST_WAIT_S", 0.001)
    monkeypatch.setenv("AFTERMATH_CACHE", str(tmp_path / "cache"))
    (tmp_path / "file").write_bytes(CONTENT)
    with FileServer(tmp_path) as running:
        running.open = lambda name="file?token=secret": RemoteFile(
            f"{running.url}/{name}", Progress()
        )
        yield running


def test_ranges_are_subtracted_as_sets_are():
    def drawn():
        return [(n, n + draw.randrange(12)) for n in draw.choices(range(60), k=draw.randrange(6))]

    def members(ranges):
        return {each for start, stop in ranges for each in range(start, stop)}

    draw = random.Random(0)
    for wanted, held in ((drawn(), drawn()) for _ in range(500)):
        gaps = without(wanted, held)
        assert members(gaps) == members(wanted) - members(held)
        assert gaps == merged(gaps)


def test_threads_that_read_the_same_bytes_download_them_once(server):
    file, starts = server.open(), random.Random(0).choices(range(SIZE), k=100)
    with ThreadPoolExecutor(8) as threads:
        found = list(threads.map(lambda start: file.read(start, start + 400_000), starts))
    assert found == [CONTENT[start : start + 400_000] for start in starts]
    assert server.sent_bytes <= SIZE


def test_a_download_resumes_after_a_break_and_is_then_read_offline(server):
    server.faults += [Fault()] * 5 + [Fault(429), Fault(cut_after=100_000), Fault(403)]
    with pytest.raises(WebError, match="HTTP 403"):
        Download({server.open(): [(0, SIZE)]}).run(Progress())
    download = Download({server.open(): [(0, SIZE)]})
    assert 0 < download.missing_bytes < SIZE - 500_000
    download.run(Progress())
    server.is_down = True
    file = server.open()
    assert file.failure
    assert file.reader().read() == CONTENT
    assert not any(b"secret" in each.read_bytes() for each in cache_folder().glob("downloads/*"))


def test_what_is_missing_offline_is_an_error(server):
    server.open()
    server.is_down = True
    with pytest.raises(WebError, match="Cannot reach the server"):
        server.open().read(100_000, 100_010)


def test_a_login_page_of_a_network_does_not_replace_the_file(server):
    server.open().read(0, 100_000)
    server.routes["/file"] = lambda *_: (200, {}, b"<html>Log in</html>")
    assert server.open().read(0, 100_000) == CONTENT[:100_000]


@pytest.mark.parametrize("names_versions", [True, False])
def test_a_changed_file_is_not_mixed_with_the_old_one(server, tmp_path, names_versions):
    server.names_versions = names_versions
    old = server.open()
    old.read(0, 100_000)
    (tmp_path / "file").write_bytes(OTHER[: None if names_versions else -1])
    with pytest.raises(FileChanged):
        old.read(0, 500_000)
    (tmp_path / "file").write_bytes(OTHER)
    assert server.open().read(0, 500_000) == OTHER[:500_000]


def test_the_file_that_was_used_longest_ago_makes_room(server, monkeypatch):
    monkeypatch.setattr(range_cache, "MAX_BYTES", 2_500_000)
    files = [server.open(f"file?{number}") for number in range(3)]
    for file in files:
        Download({file: [(0, 1_000_000)]}).fetch()
    assert [bool(each.missing([(0, 1_000_000)])) for each in files] == [True, False, False]
    larger = server.open()
    assert b"".join(larger.read(n, n + 100_000) for n in range(0, SIZE, 100_000)) == CONTENT
    del files, file, larger  # this closes the database
    assert (cache_folder() / "downloads/parts.sqlite").stat().st_size < 2_600_000


def test_a_stalled_download_can_be_cancelled(server):
    download, progress = Download({server.open(): [(0, SIZE)]}), Progress()
    server.routes["/file"] = lambda *_: (progress.cancel.set(), (429, {"Retry-After": "99"}, b""))[
        1
    ]
    with pytest.raises(Cancelled):
        download.run(progress)


def test_a_damaged_cache_is_named(server):
    (cache_folder() / "downloads").mkdir(parents=True)
    (cache_folder() / "downloads/parts.sqlite").write_bytes(CONTENT)
    with pytest.raises(UserError, match="delete that folder"):
        server.open()
