import random
import threading
import time

import pytest

from aftermath.engine.runtime import web
from aftermath.engine.runtime.progress import Progress
from aftermath.engine.runtime.web import fetch, fetch_range
from aftermath.engine.runtime.web_errors import FileChanged, RangesNotServed, WebError
from aftermath.spec.errors import Cancelled
from aftermath.tools.file_server import Fault, FileServer

CONTENT = random.Random(0).randbytes(150_000)


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr(web, "FIRST_WAIT_S", 0.001)
    (tmp_path / "file").write_bytes(CONTENT)
    with FileServer(tmp_path) as running:
        running.file = f"{running.url}/file"
        yield running


def test_a_busy_server_a_cut_and_a_stall_are_survived(server):
    server.faults += [Fault(429), Fault(503), Fault(cut_after=50_000), Fault(delay_s=1.5)]
    assert fetch(server.file, Progress(), timeout_s=0.5).content == CONTENT
    assert server.requests[0].headers["User-Agent"].startswith("Aftermath")


def test_a_reply_that_is_always_cut_is_an_error(server):
    server.faults += [Fault(cut_after=50_000)] * 10
    with pytest.raises(WebError, match="the connection broke"):
        fetch(server.file, Progress())


def test_a_range_goes_on_after_each_cut(server):
    server.faults += [Fault(cut_after=2**14)] * 8
    part = fetch_range(server.file, 100, 200_000, Progress())
    assert (part.content, part.size) == (CONTENT[100:], len(CONTENT))
    assert server.sent_bytes == len(part.content)


def test_two_versions_are_never_joined(server):
    version = fetch_range(server.file, 0, 10, Progress()).version
    with pytest.raises(FileChanged):
        fetch_range(server.file, 10, 20, Progress(), version=f"not {version}")
    server.faults += [Fault(cut_after=5000), Fault(headers={"ETag": "new"})]
    with pytest.raises(FileChanged):
        fetch_range(server.file, 0, 50_000, Progress())


def test_a_whole_file_is_not_taken_for_a_range(server):
    server.serves_ranges = False
    assert fetch_range(server.file, 0, 200_000, Progress()).content == CONTENT
    with pytest.raises(RangesNotServed, match="Download the whole file"):
        fetch_range(server.file, 10, 20, Progress())


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (Fault(403), r"refuses to give http://127.0.0.1:\d+/file to you"),
        (Fault(429, {"Retry-After": "3600"}), "Try again in 60 minutes"),
        (Fault(302, {"Location": "file:///file"}), "not a valid HTTP address"),
    ],
)
def test_a_lasting_refusal_is_not_repeated(server, fault, message):
    server.faults.append(fault)
    with pytest.raises(WebError, match=message):
        fetch(f"{server.file}?signature=secret", Progress())
    assert len(server.requests) == 1


def test_it_waits_as_told_until_it_is_cancelled(server):
    server.faults.append(Fault(429, {"Retry-After": "100"}))
    progress, began = Progress(), time.monotonic()
    threading.Timer(0.3, progress.cancel.set).start()
    with pytest.raises(Cancelled):
        fetch(server.file, progress)
    assert len(server.requests) <= 1
    assert time.monotonic() - began < 50


def test_a_reply_past_the_limit_is_refused(server):
    with pytest.raises(WebError, match="is larger than"):
        fetch(server.file, Progress(), max_bytes=1000)


def test_requests_go_through_the_proxy(server, tmp_path, monkeypatch):
    with FileServer(tmp_path) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        assert fetch(server.file, Progress(), data={"query": "x"}).content == CONTENT
    assert ([each.target for each in proxy.requests], server.requests) == ([server.file], [])
