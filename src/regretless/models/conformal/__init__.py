"""Learners that turn point forecasts into calibrated quantiles and prediction intervals."""
