"""The algorithm `map`: a print layout from a template, exported as a georeferenced PDF."""
