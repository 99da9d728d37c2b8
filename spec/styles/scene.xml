<symbol type="fill" name="$name">
  <layer class="SimpleLine">
    <Option type="Map">
      <Option type="QString" name="line_color" value="$colour"/>
      <Option type="QString" name="line_width" value="0.5"/>
    </Option>
  </layer>
</symbol>
