"""Fitting the weights that fuse the cues of a prompt."""
