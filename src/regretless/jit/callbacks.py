"""Python functions that compiled code can call."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from regretless.arrays import Array
from regretless.errors import InputError
from regretless.jit.parts import Part


def call_python(function: Callable[[int], None], argument: int) -> None:
    """Call `function(argument)` in the interpreter.

    Compiled code replaces this by a call of the CPython API, so that every exception propagates.
    A ctypes callback would discard a `KeyboardInterrupt`.
    """
    function(argument)


class Callback(Part):
    """A Python function `(t, x) -> (value, vector)` that compiled code can call.

    Attributes:
        value: The last value returned, in an array of length one.
        vector: The last vector returned.
    """

    def __init__(self, function: Callable[[int, Array], tuple[float, ArrayLike]], dim: int) -> None:
        self._function = function
        self.point, self.vector, self.value = np.zeros(dim), np.zeros(dim), np.zeros(1)

    def evaluate(self, t: int, x: Array, out: Array) -> float:
        """Write the function's vector into `out` and return its value."""
        for i in range(len(x)):
            self.point[i] = x[i]
        call_python(self.invoke, t)
        for i in range(len(out)):
            out[i] = self.vector[i]
        return self.value[0]

    def invoke(self, t: int) -> None:
        """Call the function on `point`. In compiled code this attribute is the method's address."""
        value, vector = self._function(t, self.point.copy())
        if np.size(vector) != len(self.point):
            raise InputError(
                f"A function returned a vector of shape {np.shape(vector)}, "
                f"but the domain has {len(self.point)} dimensions."
            )
        self.vector[:], self.value[0] = np.ravel(vector), value
