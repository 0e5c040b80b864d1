"""Small real data sets. `NOTICE.txt` in this package gives their sources and licences."""

from pathlib import Path

import numpy as np

from regretless.arrays import Array

_DIRECTORY = Path(__file__).parent


def nyse() -> Path:
    """Return the path of NYSE(O): 5,651 daily price relatives of 36 stocks, from 1962 to 1984."""
    return _DIRECTORY / "nyse.csv.gz"


def nyse_relatives() -> Array:
    """Return NYSE(O) as an array.

    >>> nyse_relatives().shape
    (5651, 36)
    """
    return np.loadtxt(nyse(), delimiter=",", skiprows=1)


def trump_approval() -> Path:
    """Return the path of five pollsters' daily figures, and their target `five_thirty_eight`."""
    return _DIRECTORY / "trump_approval.csv.gz"


def phishing() -> Path:
    """Return the path of 1,250 web pages, with nine features and the label `is_phishing`."""
    return _DIRECTORY / "phishing.csv.gz"
