"""Synthetic tracks, and the Kalman filter tuned for each. Run this file to compare `track`."""

import numpy as np

import regretless as rg

GAP_KINDS = ("pausing", "dropping-out", "tunnelling", "logging-by-distance")
KINDS = ("parked", "wandering", "damped", "drifting", "smooth", "circling", "stop-and-go")
KINDS += GAP_KINDS


def simulate_track(kind, row_count, seed):
    """Return irregular times, and positions in the plane with noise of deviation 0.5."""
    if kind == "logging-by-distance":  # A point is logged after 10 units, or after 40 rows.
        times, path = simulate_track("stop-and-go", 4 * row_count, seed)
        logged = [0]
        for row in range(len(times)):
            if np.linalg.norm(path[row] - path[logged[-1]]) > 10 or row - logged[-1] > 40:
                logged.append(row)
        return times[logged[:row_count]], path[logged[:row_count]]
    rng = np.random.default_rng(seed)
    steps = rng.gamma(3, 1 / 3, row_count)
    gaps = 20 * (rng.random(row_count) < 0.03)
    steps += gaps * (kind in ("dropping-out", "tunnelling"))
    shocks, noise = rng.normal(size=(2, row_count, 2))
    velocity, velocities = rng.normal(size=2), []
    for step, shock in zip(steps, shocks):
        previous = velocity
        if kind in ("drifting", "smooth", "tunnelling"):
            velocity = velocity + (1.0 if kind == "drifting" else 0.02) * step**0.5 * shock
        elif kind in ("damped", "pausing", "dropping-out"):
            decay = np.exp(-step / (3 if kind == "damped" else 20))
            velocity = decay * velocity + 3 * (1 - decay**2) ** 0.5 * shock
        elif kind == "stop-and-go" and rng.random() < 0.05:
            velocity = 5 * shock * (rng.random() < 0.6)
        elif kind in ("wandering", "parked"):
            velocity = (kind == "wandering") * 2 * shock / step**0.5
        velocities.append(velocity if kind == "wandering" else (previous + velocity) / 2)
    path = np.cumsum(steps[:, None] * velocities, axis=0)
    times = np.cumsum(steps + gaps * (kind == "pausing"))  # Nothing moves during a pause.
    if kind == "circling":
        path = 30 * np.column_stack([np.cos(times / 6), np.sin(times / 6)])
    return times, path + 0.5 * noise


def compute_tuned_rmse(times, points):
    """Return the least RMSE of Kalman filters with damped velocity, over a fine grid."""
    unit = np.median(np.diff(times))
    grid = np.meshgrid(unit * np.geomspace(0.03, 3000, 21), np.geomspace(1e-10, 1e6, 33) / unit**3)
    tau, q = (axis.ravel() for axis in grid)
    state = np.zeros((len(q), 2, points.shape[1]))
    state[:, 0] = points[0]
    covariance = np.zeros((len(q), 2, 2))
    covariance[:, 0, 0] = 1
    covariance[:, 1, 1] = np.where(tau > 1000 * unit, 100 / unit**2, 0) + q * tau / 2
    squared_errors = 0.0
    for step, point in zip(np.diff(times), points[1:]):
        decayed = -np.expm1(-step / tau)
        transition = np.array([[1 + 0 * q, tau * decayed], [0 * q, 1 - decayed]]).transpose(2, 0, 1)
        cross = tau**2 * decayed**2 / 2
        position_noise = np.maximum(tau**2 * (step - tau * decayed) - tau * cross, 0)
        noise = q * np.array([[position_noise, cross], [cross, tau * decayed * (2 - decayed) / 2]])
        state = transition @ state
        covariance = transition @ covariance @ transition.mT + noise.transpose(2, 0, 1)
        error = point - state[:, 0]
        squared_errors = squared_errors + (error**2).sum(axis=1)
        gain = covariance[:, :, :1] / (covariance[:, :1, :1] + 1)
        state, covariance = state + gain * error[:, None], covariance - gain * covariance[:, :1]
    return float(np.sqrt(squared_errors.min() / (len(times) - 1)))


def run_track(times, points, hints=None, **options):
    hint = None if hints is None else {"x": hints[:, 0], "y": hints[:, 1]}
    table = {"t": times, "x": points[:, 0], "y": points[:, 1]}
    return rg.track(table, ["x", "y"], "t", hint=hint, **options)


def get_positions(result):
    return np.column_stack([result.columns["x"], result.columns["y"]])


def compute_rmse(errors):
    return np.sqrt((errors**2).sum(axis=1).mean())


def compute_rmse_ratio(times, points):
    """Return the RMSE over all rows, outliers included, over the tuned filter's."""
    errors = (get_positions(run_track(times, points)) - points)[1:]
    return compute_rmse(errors) / compute_tuned_rmse(times, points)


if __name__ == "__main__":
    for kind in KINDS:
        tracks = ([simulate_track(kind, n, seed) for seed in range(100, 110)] for n in (100, 500))
        means = (np.mean([compute_rmse_ratio(*track) for track in group]) for group in tracks)
        print(f"{kind:20}", *(f"{mean:.2f}" for mean in means))
