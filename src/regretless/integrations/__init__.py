"""Estimators for other libraries. Each module needs its library: `sklearn` and `river`."""
