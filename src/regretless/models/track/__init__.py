"""Motion models and the tracker that mixes them."""
