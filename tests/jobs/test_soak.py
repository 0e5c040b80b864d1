"""Ten million rows of changing scales, constant segments and spikes."""

import numpy as np
import pytest

import regretless as rg

SEGMENT_COUNT, ROW_COUNT = 20, 500_000


def generate_segment(kind, index, rng):
    """Return rows in new units with a new relation, and the best forecasts of their outcomes."""
    x, unit = rng.normal(size=(ROW_COUNT, 4)), 10.0 ** rng.integers(-3, 4)
    signal, noise = x @ rng.permutation([2, -1, 0.5, 0]), 0.1 * rng.normal(size=ROW_COUNT)
    level = 100 * unit * rng.normal()
    if kind == "classification":
        best = 1 / (1 + np.exp(-2 * signal))
        y = (rng.random(ROW_COUNT) < best) * 1.0
    else:
        best, y = level + unit * signal, level + unit * (signal + noise)
    x = x * 10.0 ** rng.integers(-3, 4, 4) + rng.normal(size=4)
    if kind == "blend":
        x = best[:, None] + unit * rng.normal(size=x.shape) * rng.permutation([0, 1, 2, 4])
    if index % 5 == 1:
        x[:], y[:] = x[0], x[0, 0] if kind == "blend" else y[0]
    if index % 5 == 2:
        x[rng.integers(ROW_COUNT // 2, size=5), rng.integers(4, size=5)] = 1e12
        if kind != "classification":
            y[rng.integers(ROW_COUNT // 2, size=5)] = -1e12
    return x, y, best


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["blend", "regression", "classification"])
def test_ten_million_rounds_stay_accurate(kind):
    model = rg.Blend() if kind == "blend" else rg.Learn(task=kind, method="linear")
    rng = np.random.default_rng(1)
    for index in range(SEGMENT_COUNT):
        x, y, best = generate_segment(kind, index, rng)
        result = model.run(x, y, append=True, remember=False)
        predictions, end = result.columns["prediction"], slice(-ROW_COUNT // 5, None)
        assert np.isfinite(predictions).all()
        if index % 5 != 1:
            assert np.linalg.norm((predictions - y)[end]) < 1.1 * np.linalg.norm((best - y)[end])
        if kind == "blend":
            assert sum(result.weights.values()) == pytest.approx(1)
