<category value="$value" type="$type" label="$label" symbol="$name" render="$is_drawn"/>
