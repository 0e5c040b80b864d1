"""Forecast a boat that circles a buoy, from noisy fixes at irregular times, some of them lost."""

import numpy as np

import regretless as rg

rng = np.random.default_rng(0)
seconds = np.cumsum(rng.uniform(1, 5, 400))
fixes = 200 * np.column_stack([np.cos(seconds / 60), np.sin(seconds / 60)])
fixes += rng.normal(0, 2, fixes.shape)
fixes[rng.random(400) < 0.1] = np.nan

result = rg.track({"seconds": seconds, "east": fixes[:, 0], "north": fixes[:, 1]}, time="seconds")
print(result)
