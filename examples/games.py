"""Solve a matrix game, and find the weights whose worst case over five scenarios is best."""

import numpy as np

import regretless as rg

# Rock, paper, scissors, where winning with rock pays double.
game = rg.solve_game([[0, -1, 2], [1, 0, -1], [-2, 1, 0]])
print(game, game.x.round(3))

scenarios = np.random.default_rng(0).dirichlet(np.ones(3), 5)


def compute_objective(x, y):
    """The mean squared distance from x to the scenarios, under the adversary's weights y."""
    distances = ((x - scenarios) ** 2).sum(axis=1)
    return y @ distances, 2 * y @ (x - scenarios), distances


robust = rg.solve_saddle(compute_objective, rg.CappedSimplex(3, 0.5), rg.Simplex(5), tolerance=1e-3)
print(robust, robust.x.round(3))
