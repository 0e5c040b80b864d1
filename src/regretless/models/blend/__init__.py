"""Models that combine expert forecasts."""
