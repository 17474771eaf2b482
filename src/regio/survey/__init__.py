"""No prompt: readings of the image are proposed on views in host memory, and ranked by fitted weights."""
