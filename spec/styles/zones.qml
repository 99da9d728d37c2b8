<qgis version="3.34.0" styleCategories="Symbology|Labeling|Fields" labelsEnabled="1">
  ${renderer}
  <labeling type="simple">
    <settings>
      <text-style fieldName="zone_name" isExpression="0" fontSize="9" fontWeight="75"
                  textColor="28,28,28,255">
        <text-buffer bufferDraw="1" bufferSize="0.7" bufferColor="255,255,255,255"/>
      </text-style>
      <placement placement="4" centroidInside="1"/>
      <rendering drawLabels="1" obstacle="0" minFeatureSize="8"/>
    </settings>
  </labeling>
  <aliases>
    <alias field="zone_name" name="Zone"/>
    <alias field="zone_code" name="Code"/>
    <alias field="n_none" name="Buildings: no visible damage"/>
    <alias field="n_minor" name="Buildings: minor"/>
    <alias field="n_major" name="Buildings: major"/>
    <alias field="n_destroy" name="Buildings: destroyed"/>
    <alias field="n_unseen" name="Buildings: not assessed"/>
    <alias field="s_severe" name="Share major or destroyed"/>
    <alias field="pop_total" name="People: all"/>
    <alias field="pop_none" name="People: no visible damage"/>
    <alias field="pop_damaged" name="People: damaged buildings"/>
    <alias field="pop_severe" name="People: major or destroyed"/>
    <alias field="pop_unseen" name="People: buildings not assessed"/>
    <alias field="pop_nobldg" name="People: places without footprints"/>
  </aliases>
</qgis>
