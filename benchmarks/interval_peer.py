"""MAPIE's adaptive conformal inference, the peer of the interval benchmarks."""

from mapie.regression import TimeSeriesRegressor


def calibrate_mapie(model, features, targets):
    """Return MAPIE's regressor around a fitted model, calibrated on these rows."""
    return TimeSeriesRegressor(model, method="aci", cv="prefit").fit(features, targets)


def run_mapie(regressor, features, targets):
    """Predict a 90% interval for each row, and then update from its target."""
    for row, target in zip(features[:, None], targets[:, None]):
        regressor.predict(row, confidence_level=0.9, allow_infinite_bounds=True)
        regressor.adapt_conformal_inference(row, target, gamma=0.005, confidence_level=0.9)
