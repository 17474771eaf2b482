"""The networks that tell touching objects apart."""
