"""Find the three channels out of twenty that carry a signal, with an L1 term and proximal steps."""

import numpy as np

import regretless as rg

signal = np.array([3, -2, 1] + [0] * 17)
readings = signal + np.random.default_rng(0).normal(0, 0.1, (2000, 20))
losses = rg.losses.Quadratic(readings) + rg.losses.L1(0.3)

result = rg.run(rg.OptMD(rg.Ball(20, radius=5)), losses)
print("last action:", result.actions[-1].round(2))
print(result.certificate())
