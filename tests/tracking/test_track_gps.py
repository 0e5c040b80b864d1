import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pyproj import Geod

import regretless as rg

ELLIPSOID = Geod(ellps="WGS84")


def simulate_log(latitude=48.0, longitude=11.0, azimuth=70.0, row_count=60):
    """Return a log of 10 m/s along a geodesic, with a point every 5 s and 1 m of noise."""
    rng, ones = np.random.default_rng(0), np.ones(row_count)
    lon, lat, _ = ELLIPSOID.fwd(
        longitude * ones, latitude * ones, azimuth * ones, 50 * ones.cumsum()
    )
    lon, lat, _ = ELLIPSOID.fwd(lon, lat, rng.uniform(0, 360, row_count), ones)
    times = pd.date_range("2025-03-01", periods=row_count, freq="5s", tz="UTC")
    return pd.DataFrame({"time": times, "lat": lat, "lon": lon})


def compute_errors(result, log):
    return ELLIPSOID.inv(result.columns["lon"], result.columns["lat"], log.lon, log.lat)[2]


@pytest.mark.parametrize("start", [(48, 11, 70), (-17, 179.99, 90), (89.99, 0, 0), (0, -0.01, 90)])
def test_errors_are_geodesic_metres_everywhere(start):
    log = simulate_log(*start)
    result = rg.track(log.assign(battery=80 - log.index // 9, speed=10.0))
    errors = compute_errors(result, log)
    assert (result.unit, result.roles["coordinates"]) == ("m", ["lat", "lon"])
    assert result.rmse == pytest.approx(np.sqrt(np.mean(errors[1:] ** 2)))
    assert errors[10:].max() < 4
    assert result.baselines["last position"]["rmse"] == pytest.approx(50, abs=0.2)


def test_other_names_are_recognised_or_given():
    log = simulate_log()
    expected = rg.track(log).rmse
    assert rg.track(log.set_axis(["time", "gpsLatitude", "LNG (deg)"], axis=1)).rmse == expected
    renamed = log.set_axis(["time", "phi", "lambda"], axis=1)
    assert rg.track(renamed, latitude="phi", longitude="lambda").rmse == expected
    assert "unit" not in rg.track(log, planar=True).figures
    with pytest.raises(rg.InputError, match="--latitude"):
        rg.track(log.assign(end_lat=log.lat, end_lon=log.lon))


def test_latitude_beyond_90_names_the_row():
    log = simulate_log()
    log.loc[7, "lat"] = 91
    with pytest.raises(rg.InputError, match=r"row 8 .*'lat': the latitude 91"):
        rg.track(log)


@pytest.mark.parametrize("rows", [[0], [20, 21, 22, 23]])
def test_fixes_at_zero_zero_are_excluded(rows):
    log, corrupt = simulate_log(), simulate_log()
    corrupt.loc[rows, ["lat", "lon"]] = 0.0
    result = rg.track(corrupt)
    assert_array_equal(np.flatnonzero(result.columns["excluded"]), rows)
    assert compute_errors(result, log)[10:].max() < 20


def test_gpx_equals_the_same_table(tmp_path):
    log, path = simulate_log(), tmp_path / "ride.gpx"
    points = "".join(
        f'<trkpt lat="{row.lat}" lon="{row.lon}"><time>{row.time:%FT%TZ}</time></trkpt>'
        for row in log.itertuples()
    )
    path.write_text(f'<gpx version="1.1"><trk><trkseg>{points}</trkseg></trk></gpx>')
    assert rg.track(path).figures == rg.track(log).figures
    path.write_text("<gpx><trk>")
    with pytest.raises(rg.InputError, match="cannot be read as GPX"):
        rg.track(path)


def test_horizon_and_smoothing_use_metres_and_seconds():
    log = simulate_log()
    forecast = rg.track(log, horizon="30s").forecast
    distance = ELLIPSOID.inv(11.0, 48.0, forecast["lon"], forecast["lat"])[2]
    assert distance == pytest.approx(60 * 50 + 300, abs=3)
    result = rg.track(log, smooth=True)
    assert (result.distance, result.mean_speed) == pytest.approx((59 * 50, 10), rel=1e-3)
    assert np.ptp(result.get_charts()[0].series["smoothed"][:, 0]) == pytest.approx(2772, abs=5)


@pytest.mark.parametrize("columns", [["lat", "lon"], ["lon", "height", "lat"]])
def test_single_row_forecasts_equal_those_of_a_table(columns):
    log = simulate_log(row_count=20).assign(height=np.arange(20.0))
    log.loc[log.index[14], ["lat", "lon"]] = 0.0
    job, forecasts = rg.Track(columns, "time"), []
    for row in log.to_dict("records"):
        forecasts.append(job.predict(row))
        with pytest.raises(rg.InputError, match="latitude 91"):
            job.update(row | {"lat": 91})
        job.update(row)
    expected = rg.track(log, columns, "time")
    for name in columns:
        np.testing.assert_array_equal([row[name] for row in forecasts], expected.columns[name])
    assert job.results().excluded == expected.excluded == 1


def test_single_rows_take_dates_and_accuracies():
    log = simulate_log(row_count=12).assign(accuracy=[3.0, 9.0] * 6)
    job = rg.Track(["lat", "lon"], "time", accuracy="accuracy")
    for row in log.to_dict("records"):
        job.predict(row)
        job.update(row)
    assert job.results().figures == rg.track(log).figures
