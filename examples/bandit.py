"""Tune four settings of a drifting black box that reveals only the cost of each query."""

import numpy as np

import regretless as rg

rounds, domain = 3000, rg.Box([0, 0, 0, 0], 1)
ideal = 0.5 + 0.3 * np.sin(np.arange(rounds)[:, None] / 2000 + [0, 1.5, 3, 4.5])
costs = rg.losses.Functions(lambda t, x: np.sum((x - ideal[t]) ** 2), dim=4, rounds=rounds)

regrets = {"never moving": costs.values(domain.center).sum()}
for points in ("n+1", 2, 1):
    learner = rg.Bandit(rg.OGD(domain), points)
    regrets[f"points={points}"] = rg.run(learner, costs).regret(ideal)

for name, regret in regrets.items():
    print(f"{name:20} regret {regret:7.2f}")
