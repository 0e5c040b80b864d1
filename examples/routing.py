"""Learn a commute whose bridge is jammed on some days, with and without a traffic forecast."""

import numpy as np

import regretless as rg

minutes = {
    ("home", "bridge"): 5,
    ("bridge", "centre"): 6,
    ("home", "ring"): 9,
    ("ring", "centre"): 8,
    ("ring", "office"): 15,
    ("centre", "office"): 4,
}
rng = np.random.default_rng(0)
costs = rng.normal(list(minutes.values()), 1, (250, len(minutes)))
costs[:, 1] += 30 * (rng.random(250) < 0.3)
forecasts = costs + rng.normal(0, 3, costs.shape)

plain = rg.route(list(minutes), costs)
informed = rg.route(list(minutes), costs, forecasts)
print("best fixed path:", plain.best_path, f"{plain.best_cost / 250:.1f} minutes")
print(f"learned: {plain.cost / 250:.1f} minutes; with forecasts: {informed.cost / 250:.1f}")
