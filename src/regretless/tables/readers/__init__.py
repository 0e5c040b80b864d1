"""One module for each input format. Each passes raw cells to a `TableBuilder`."""
