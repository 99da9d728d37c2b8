"""QGIS's proxy settings, in the form that pip and GDAL read."""

from __future__ import annotations

import re
from urllib.parse import quote

from qgis.core import QgsNetworkAccessManager
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtNetwork import QNetworkProxy

_SCHEMES = {
    QNetworkProxy.ProxyType.HttpProxy: "http",
    QNetworkProxy.ProxyType.HttpCachingProxy: "http",
    QNetworkProxy.ProxyType.Socks5Proxy: "socks5h",
}


def proxy_variables() -> dict[str, str]:
    """Environment variables, which unlike a command line are hidden from other users."""
    network = QgsNetworkAccessManager.instance()
    proxy = network.fallbackProxy()
    if proxy.type() not in _SCHEMES or not proxy.hostName():
        return {}
    user, password = quote(proxy.user(), safe=""), quote(proxy.password(), safe="")
    login = f"{user}:{password}@" if user else ""
    address = f"{_SCHEMES[proxy.type()]}://{login}{proxy.hostName()}:{proxy.port()}"
    direct = ",".join(QUrl.fromUserInput(url).host() for url in network.noProxyList())
    return {"http_proxy": address, "https_proxy": address, "no_proxy": direct}


def without_passwords(text: str) -> str:
    return re.sub(r"://[^/\s]+@", "://***@", text)
