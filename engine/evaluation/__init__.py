"""How good grades are: the metrics, and the report that shows them."""
