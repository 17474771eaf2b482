"""Fits the weights that regio ships. It is not installed with the package."""
