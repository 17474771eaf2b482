"""Fitting the weights that read an image with no prompt."""
