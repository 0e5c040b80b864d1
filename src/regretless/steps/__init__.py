"""Rules for the step size of mirror descent."""

from regretless.steps.schedules import (
    Adaptive,
    Constant,
    InverseSqrt,
    InverseTime,
    Modified,
    RakhlinSridharan,
    SelfTuned,
    Smooth,
    Step,
    StronglyConvex,
    as_step,
)

__all__ = [
    "Adaptive",
    "Constant",
    "InverseSqrt",
    "InverseTime",
    "Modified",
    "RakhlinSridharan",
    "SelfTuned",
    "Smooth",
    "Step",
    "StronglyConvex",
    "as_step",
]
