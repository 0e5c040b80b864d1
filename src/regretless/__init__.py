"""Online convex optimisation with predictions.

Names are imported on first use, from the list in `__init__.pyi`, so that the CLI starts quickly.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
