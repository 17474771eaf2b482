"""What every layer above shares: the feature image, the problem, boxes, filters and connected components."""
