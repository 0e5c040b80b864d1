"""The options of `blend`."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from functools import partial

from regretless.errors import InputError
from regretless.models.conformal.base import parse_levels
from regretless.pipeline import IntervalConfig, Timing, option, register_config
from regretless.pipeline.config import create_choice_parser, parse_column, parse_names
from regretless.pipeline.timing import parse_count_or_duration

METHODS = ("auto", "uniform", "hedge", "adahedge", "fixed-share", "mlpol", "boa")
LOSSES = ("squared", "absolute", "percentage", "pinball")


#: The names of an origin column. At a hub's origin, a target of the same date is unknown.
HUB_ORIGIN_NAMES = ("reference_date", "origin_date", "forecast_date", "nowcast_date")
ORIGIN_NAMES = ("cutoff", *HUB_ORIGIN_NAMES)
HORIZON_NAMES = ("horizon", "h", "lead", "lead_time")


def _parse_quantiles(value: object, option_name: str) -> float | tuple[float, ...] | None:
    quantiles = parse_levels(value, option_name, limit=1)
    return quantiles[0] if len(quantiles) == 1 else quantiles or None


def _parse_conditions(conditions: str | Iterable[object], option_name: str) -> tuple[str, ...]:
    for condition in (parsed := parse_names(conditions, option_name)):
        if "=" not in condition:
            raise InputError(f"{option_name} must have the form COLUMN=VALUE, not {condition!r}.")
    return parsed


@register_config("blend.config")
@dataclass(frozen=True)
class BlendConfig(IntervalConfig):
    """The options of `Blend` and `blend`. `regretless blend --help` describes each."""

    target: str | None = option(None, "COLUMN", "The column of outcomes.", parse=parse_column)
    _: KW_ONLY
    method: str = option(
        "auto",
        "NAME",
        "auto (default), uniform, hedge, adahedge, fixed-share, mlpol or boa.",
        parse=create_choice_parser(METHODS),
    )
    loss: str | None = option(
        None,
        "NAME",
        "squared (default), absolute, percentage or pinball.",
        parse=create_choice_parser(LOSSES),
    )
    quantile: float | tuple[float, ...] | None = option(
        None,
        "Q",
        "Forecast this quantile, with the pinball loss. If repeated, each is a further column.",
        parse=_parse_quantiles,
        cli_type=float,
        is_repeatable=True,
    )
    drop: tuple[str, ...] = option(
        (),
        "COLUMN",
        "A model, or a numeric column that is not a forecast. May be repeated.",
        parse=parse_names,
        accumulates=True,
    )
    time: str | None = option(
        None, "COLUMN", "The column of target times. By default the dates.", parse=parse_column
    )
    origin: str | None = option(
        None,
        "COLUMN",
        "The time at which each row was forecast. By default a column named cutoff.",
        parse=parse_column,
    )
    model_column: str | None = option(
        None, "COLUMN", "In a long table, the column of model names.", parse=parse_column
    )
    value_column: str | None = option(
        None, "COLUMN", "In a long table, the column of forecasts.", parse=parse_column
    )
    filter: tuple[str, ...] = option(
        (),
        "COLUMN=VALUE",
        "In a long table or --truth, use only these rows. May be repeated.",
        parse=_parse_conditions,
        accumulates=True,
    )
    truth: object = option(
        None, "FILE", "A table of outcomes, joined by id and time.", is_per_call=True
    )
    block: int | str = option(
        1,
        "N|DURATION",
        "This many rows, or a period such as 1d, are forecast together, and their outcomes "
        "arrive together.",
        parse=parse_count_or_duration,
    )
    delay: int | str = option(
        0,
        "N|DURATION",
        "An outcome arrives this many rows, or a duration such as 2h, later than usual.",
        parse=partial(parse_count_or_duration, minimum=0),
    )
    convex: bool = option(False, "", "Keep auto between the experts' forecasts.")
    scheduler: str | None = option(
        None, "ADDRESS", "Partition the series over this Dask cluster.", is_per_call=True
    )

    def validate(self) -> None:
        if isinstance(self.quantile, tuple):  # They are calibrated around a point forecast.
            self.set_values(
                loss={"pinball": "absolute"}.get(self.loss or "", self.loss or "squared")
            )
        else:
            loss = self.loss or ("squared" if self.quantile is None else "pinball")
            if loss != "pinball" and self.quantile is not None:
                raise InputError(f"A quantile goes with the pinball loss, not the {loss} loss.")
            self.set_values(
                loss=loss, quantile=self.quantile or (0.5 if loss == "pinball" else None)
            )
        if isinstance(self.delay, str) and isinstance(self.block, int) and self.block > 1:
            raise InputError(
                f"delay={self.delay} is a duration, so block must be one too, not {self.block}."
            )

    @property
    def timing(self) -> Timing:
        return Timing(self.delay, self.block, (self.origin or "").casefold() in HUB_ORIGIN_NAMES)

    @property
    def quantiles(self) -> tuple[float, ...]:
        """All quantiles that were requested."""
        return (
            self.quantile
            if isinstance(self.quantile, tuple)
            else tuple(filter(None, [self.quantile]))
        )

    def get_interval_levels(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        return self.level, self.quantile if isinstance(self.quantile, tuple) else ()
