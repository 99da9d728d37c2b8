"""Aftermath grades building damage from overhead imagery.

The engine imports this package too, outside QGIS, so nothing is imported until QGIS asks.
"""


def classFactory(iface):  # type: ignore[no-untyped-def]
    from .plugin import Plugin

    return Plugin(iface)
