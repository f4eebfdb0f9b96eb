"""One package for each pane, with its widgets, styles, keys and help."""
