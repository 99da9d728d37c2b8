<qgis version="3.34.0" styleCategories="Symbology|MapTips|Fields|Forms">
  ${renderer}
  <selection mode="CustomColor">
    <selectionColor red="0.22" green="1" blue="0.08" alpha="1" spec="rgb"/>
  </selection>
  <aliases>
    <alias field="damage" name="Grade (0 to 3)"/>
    <alias field="dmg_label" name="Grade"/>
    <alias field="p_none" name="Probability: no visible damage"/>
    <alias field="p_minor" name="Probability: minor"/>
    <alias field="p_major" name="Probability: major"/>
    <alias field="p_destroy" name="Probability: destroyed"/>
    <alias field="confidence" name="Confidence"/>
    <alias field="dmg_model" name="Model's grade"/>
    <alias field="dmg_base" name="Model's grade without verdicts"/>
    <alias field="dmg_review" name="Reviewer's grade"/>
    <alias field="dmg_other" name="Verdict on another image (not counted)"/>
    <alias field="dmg_known" name="Known grade"/>
    <alias field="dmg_img_id" name="Image's identity"/>
    <alias field="dmg_doubt" name="Doubts about the imagery"/>
    <alias field="dmg_status" name="Status"/>
    <alias field="dmg_image" name="Image"/>
  </aliases>
  <!-- The review file is the record of verdicts. An edit of these fields would be overwritten. -->
  <editable>
    <field name="damage" editable="0"/>
    <field name="dmg_label" editable="0"/>
    <field name="dmg_model" editable="0"/>
    <field name="dmg_base" editable="0"/>
    <field name="dmg_review" editable="0"/>
    <field name="dmg_status" editable="0"/>
  </editable>
  <mapTip enabled="1"><![CDATA[<b>[% replace(coalesce(replace("dmg_label", 'No damage', 'No visible damage'), 'Not assessed: ' || "dmg_status"), '<', '&lt;') %]</b><br>
[% CASE
  WHEN "dmg_review" IS NOT NULL THEN 'A person gave this grade.'
  WHEN "damage" IS NOT NULL THEN 'The model is ' || round(100 * "confidence") || '% sure. No person has checked it.'
END %]
[% '<br>On another image, a person said: ' || replace(map_get(attributes(), 'dmg_other'), '<', '&lt;') %]]]></mapTip>
</qgis>
