"""The analysis of a run: optima in hindsight, regret, and the bounds that are proved for it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
