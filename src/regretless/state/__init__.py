"""Copy, save and load stateful objects.

A class declares its saved fields with `register`. `load` checks every field against that
declaration, because compiled code does not check indices.
"""

from regretless.state.archive import load, save
from regretless.state.base import Stateful, clone, restore
from regretless.state.registry import register

__all__ = ["Stateful", "clone", "load", "register", "restore", "save"]
