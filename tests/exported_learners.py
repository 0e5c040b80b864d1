"""Discover the exported learners, and create each with small default arguments."""

import inspect

import regretless as rg

EXPORTS = [getattr(rg, name) for name in rg.__all__]
LEARNERS = [item for item in EXPORTS if isinstance(item, type) and rg.Learner in item.__mro__[1:]]
# The value of each constructor parameter that has no default.
ARGUMENTS = {
    "domain": rg.Simplex(3),
    "dim": 3,
    "step": 0.1,
    "horizon": 20,
    "lipschitz": 5.0,
    "rule": rg.rules.Forgetful(3),
    "learner": rg.OGD(rg.Ball(3)),
    "members": [rg.OGD(rg.Ball(3), step) for step in (0.1, 1.0)],
    "matrix": [[1, 0, 0]],
    "limits": [0.5],
    "edges": [(0, 1), (1, 2), (0, 2)],
}


def create_learner(cls):
    """Return an instance of `cls` with three dimensions."""
    parameters = inspect.signature(cls).parameters.values()
    required = (item.name for item in parameters if item.default is item.empty)
    return cls(**{name: ARGUMENTS[name] for name in required})
