"""Compile parts, which are plain Python objects, to cached machine code.

`call(function, *parts)` runs a plain function on parts, compiled. `bind` returns a callable that
does the same without repeating the look-up. This is the only package that imports Numba, and it
does so only to compile: cached machine code is loaded without it.
"""

from regretless.jit.callbacks import Callback
from regretless.jit.entry import add_compile_listener, bind, call, get_compilation_count
from regretless.jit.interrupts import run_interruptibly
from regretless.jit.packing import Packed
from regretless.jit.parts import (
    Part,
    View,
    elementwise,
    inline,
    large_model,
    noinline,
    writes_into,
)

__all__ = [
    "Callback",
    "Packed",
    "Part",
    "View",
    "add_compile_listener",
    "bind",
    "call",
    "elementwise",
    "get_compilation_count",
    "inline",
    "large_model",
    "noinline",
    "run_interruptibly",
    "writes_into",
]
