"""Networks, their checkpoints, and the recipes that train them."""
