"""Any number of regions: `phases` or `strokes` make K costs, and `labelling` makes those a label map."""
