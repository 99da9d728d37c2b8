<symbol type="fill" name="$name" alpha="0.4">
  <layer class="SimpleFill">
    <Option type="Map">
      <Option type="QString" name="color" value="$colour"/>
      <Option type="QString" name="outline_color" value="$edge"/>
      <Option type="QString" name="outline_width" value="0.4"/>
    </Option>
  </layer>
  ${hatching}
</symbol>
