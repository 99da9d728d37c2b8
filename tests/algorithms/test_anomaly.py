from qgis.core import (
    QgsExpression,
    QgsExpressionContext,
    QgsExpressionContextUtils,
    QgsProcessingContext,
    QgsProcessingOutputLayerDefinition,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)


def test_heatmap_loads_a_see_through_raster_and_weighted_hotspots(processing, town):
    project = QgsProject.instance()
    outputs = {
        name: QgsProcessingOutputLayerDefinition("TEMPORARY_OUTPUT", project)
        for name in ("OUTPUT", "HOTSPOTS")
    }
    inputs = {"IMAGE": str(town.post), "HAZARD": str(town.footprints), "HAZARD_FIELD": "drawn"}
    context = QgsProcessingContext()
    context.setProject(project)
    processing.run("aftermath:heatmap", inputs | outputs, context=context, is_child_algorithm=True)

    layers = {type(each): each for each in context.temporaryLayerStore().mapLayers().values()}
    assert {each.id() for each in layers.values()} == set(context.layersToLoadOnCompletion())
    ramp = layers[QgsRasterLayer].renderer().shader().rasterShaderFunction().colorRampItemList()
    assert ramp[0].color.alpha() == 0 < ramp[-1].color.alpha() < 255
    first = next(layers[QgsVectorLayer].getFeatures())
    assert (first["rank"], first["hazard"]) == (1, 3)
    assert layers[QgsVectorLayer].labelsEnabled()


def test_triage_shows_the_heatmap_in_a_map_tip_that_keeps_names_as_text(processing, photos):
    parameters = {"PHOTOS": str(photos), "HAZARD": "2", "OUTPUT": "memory:"}
    layer = processing.run("aftermath:triage", parameters)["OUTPUT"]
    feature = next(each for each in layer.getFeatures() if "intact" in each["photo"])
    context = QgsExpressionContext([QgsExpressionContextUtils.layerScope(layer)])
    context.setFeature(feature)
    tip = QgsExpression.replaceExpressionText(layer.mapTipTemplate(), context)
    assert "intact &lt;b>" in tip
    assert '<img src="data:image/jpeg;base64,' in tip
    assert (feature.geometry().asWkt(), feature["hazard"]) == ("Point (10 -5)", 2)
