import base64
import os
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
from qgis.core import QgsNetworkAccessManager
from qgis.PyQt.QtNetwork import QNetworkProxy

from aftermath.bridge.install import Installation, Source
from aftermath.bridge.python import environment_python, find_engine
from aftermath.spec.errors import Cancelled, UserError


def install(source, events, is_cancelled=lambda: False):
    for event in Installation(source).run(is_cancelled):
        events.append(event.text)


def test_a_failed_reinstall_keeps_the_engine_and_names_the_missing_wheel(private_engine, wheels):
    install(Source(wheels=wheels), [])
    assert find_engine().executable == environment_python(private_engine)

    next(wheels.glob("timm-*")).unlink()
    log = []
    with pytest.raises(UserError, match="needs a wheel of every package"):
        install(Source(wheels=wheels), log)
    assert any("No matching distribution found for timm" in line for line in log)
    assert list(private_engine.parent.iterdir()) == [private_engine]
    assert any(private_engine.rglob("timm.py"))


def test_a_cancelled_install_leaves_nothing(private_engine, wheels):
    log = []
    with pytest.raises(Cancelled):
        install(Source(wheels=wheels), log, lambda: "Installing the packages" in log)
    assert not any(private_engine.parent.iterdir())


@pytest.fixture
def proxy_logins():
    """Makes QGIS use a proxy that refuses everything. Gives the logins that it was sent."""
    logins = []

    class Refusal(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            logins.append(base64.b64decode(self.headers["Proxy-Authorization"].split()[1]))
            self.send_error(403)

    network = QgsNetworkAccessManager.instance()
    with HTTPServer(("127.0.0.1", 0), Refusal) as server:
        Thread(target=server.serve_forever).start()
        kind = QNetworkProxy.ProxyType.HttpProxy
        proxy = QNetworkProxy(kind, *server.server_address, "ana", "s3cret/@:")
        network.setFallbackProxyAndExcludes(proxy, [], [])
        yield logins
        network.setFallbackProxyAndExcludes(QNetworkProxy(), [], [])
        server.shutdown()


@pytest.mark.usefixtures("private_engine")
def test_pip_uses_the_proxy_of_qgis_and_logs_no_password(proxy_logins, monkeypatch):
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_RETRIES", "0")
    log = []
    with pytest.raises(UserError, match="proxy settings"):
        install(Source(), log)
    assert set(proxy_logins) == {b"ana:s3cret/@:"}
    assert "s3cret" not in "".join(log)
