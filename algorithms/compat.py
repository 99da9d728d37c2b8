"""QGIS's names that differ between 3.34 and 4.x."""

from __future__ import annotations

from typing import Any

from qgis import core
from qgis.PyQt.QtCore import QMetaType, QVariant

# The stubs know only the newest spellings. These older ones work in every version.
_core: Any = core
NULL = _core.NULL
ProcessingError: type[Exception] = _core.QgsProcessingException
TEMPORARY_OUTPUT: str = _core.QgsProcessing.TEMPORARY_OUTPUT
ADVANCED = _core.QgsProcessingParameterDefinition.Flag.FlagAdvanced
OPTIONAL = _core.QgsProcessingParameterDefinition.Flag.FlagOptional
ANY_GEOMETRY = _core.QgsProcessing.SourceType.TypeVectorAnyGeometry
SKIP_VALIDITY_CHECKS = _core.QgsProcessingFeatureSource.Flag.FlagSkipGeometryValidityChecks
PREFERRED_WKT = _core.QgsCoordinateReferenceSystem.WktVariant.WKT_PREFERRED

FIELD_TYPES: dict[type, Any] = (
    {int: QMetaType.Type.Int, float: QMetaType.Type.Double, str: QMetaType.Type.QString}
    if core.Qgis.versionInt() >= 33800
    else {int: QVariant.Int, float: QVariant.Double, str: QVariant.String}
)
