"""Separate an object from its background in 2D and 3D images, with no training data of your own."""

import lazy_loader

__version__ = "0.1.0"

# Names load on first use, from __init__.pyi, so that `regio --help` imports no numerics.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
