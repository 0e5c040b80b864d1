"""The options of `portfolio`."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from functools import partial

from regretless.arrays import check_integer, check_number, check_positive
from regretless.errors import InputError
from regretless.jobs.portfolio.groups import parse_groups
from regretless.jobs.portfolio.trades import Holdings, parse_holdings
from regretless.pipeline import Config, option, register_config
from regretless.pipeline.config import create_choice_parser, parse_column, parse_names
from regretless.pipeline.timing import parse_count_or_duration

INPUT_KINDS = ("prices", "relatives", "returns", "percent")
HINT_UNITS = ("input", "scores")
#: Each method's own settings, with their defaults.
METHOD_SETTINGS: dict[str, dict[str, float]] = {
    "auto": {"floor": 0.05},
    "optmd": {"smoothness": 16.0, "plain": False},
    "uniform": {},
    "hold": {},
    "eg": {"step": 0.05},
    "ons": {},
    "universal": {"samples": 10_000},
    "soft-bayes": {},
    "olmar": {"threshold": 10.0},
    "pamr": {"threshold": 0.5},
    "cwmr": {"threshold": 0.5},
    "rmr": {"threshold": 5.0},
    "anticor": {"window": 30},
    "anticor-1": {"window": 30},
    "corn": {"threshold": 0.1},
}
METHODS = tuple(METHOD_SETTINGS)
#: The settings that every method takes, with their defaults.
SHARED_SETTINGS = {"floor": 0.0, "window": 5}
_EXCLUSIVE_SETTINGS = ("smoothness", "plain", "step", "samples", "threshold")


def _parse_methods(value: str | Iterable[str], option_name: str) -> str | tuple[str, ...]:
    parse_method = create_choice_parser(METHODS)
    names = [str(parse_method(name, option_name)) for name in parse_names(value, option_name)]
    methods = tuple(dict.fromkeys(names)) or ("auto",)
    return methods[0] if len(methods) == 1 else methods


def _parse_fee(value: object, option_name: str) -> float:
    if (fee := check_number(value, option_name, low=0)) >= 0.5:
        raise InputError(
            f"--fee is a fraction of each trade, below 0.5: 0.1% is 0.001, not {fee:g}."
        )
    return fee


def _parse_rate(value: object, option_name: str) -> float:
    if not -0.5 < (rate := check_number(value, option_name)) < 1:
        raise InputError(f"--risk-free is an annual rate, below 1: 4% is 0.04, not {rate:g}.")
    return rate


def _parse_count(value: object, option_name: str, maximum: int, minimum: int = 1) -> int:
    return int(check_number(check_integer(value, option_name, minimum), option_name, high=maximum))


_parse_fraction = partial(check_number, low=0, high=1)
_POSITIVE = {"parse": check_positive, "cli_type": float}


@register_config("portfolio.config")
@dataclass(frozen=True)
class PortfolioConfig(Config):
    """The options of `Portfolio` and `portfolio`. `regretless portfolio --help` describes each."""

    method: str | tuple[str, ...] = option(
        "auto",
        "NAME",
        f"auto (default), {', '.join(METHODS[1:])}. Repeat it to compare methods.",
        parse=_parse_methods,
        is_repeatable=True,
    )
    _: KW_ONLY
    input: str | None = option(
        None,
        "KIND",
        "What the table holds: prices (default), relatives, returns or percent.",
        parse=create_choice_parser(INPUT_KINDS),
    )
    fee: float = option(
        0.0, "F", "The cost of a trade: 0.001 is 0.1% of it.", parse=_parse_fee, cli_type=float
    )
    floor: float | None = option(
        None,
        "F",
        "The guaranteed fraction of equal weight's wealth; 0.05 for auto, otherwise 0.",
        parse=_parse_fraction,
        cli_type=float,
    )
    rebalance: int | str = option(
        1,
        "PERIOD",
        "Trade once per period, such as 1w or 1mo, or every N rows.",
        parse=parse_count_or_duration,
    )
    cash: bool = option(False, "", "Allow wealth to stay in cash, which trades without a fee.")
    risk_free: float = option(
        0.0,
        "RATE",
        "The annual rate that cash earns and the Sharpe ratio subtracts: 0.04 is 4%.",
        parse=_parse_rate,
        cli_type=float,
    )
    benchmark: str | None = option(
        None, "COLUMN", "An asset to compare with, which is not traded.", parse=parse_column
    )
    holdings: Holdings | None = option(  # noqa: RUF009
        None,
        "FILE",
        "A table of assets and their shares or value. Lists the trades to the next weights.",
        parse=parse_holdings,
        is_per_call=True,
    )
    max_weight: float | None = option(
        None,
        "W",
        "The largest weight of one asset.",
        parse=partial(check_positive, high=1),
        cli_type=float,
    )
    groups: tuple[str, ...] = option(
        (),
        "A,B=W",
        "At most W in these assets together; 'A,B>=W' for at least. May be repeated.",
        parse=parse_groups,
        flag="--group",
    )
    turnover_penalty: float = option(
        0.0,
        "L",
        "Skip changes of weight below about L, and reduce the others.",
        parse=_parse_fraction,
        cli_type=float,
    )
    hint_lag: int = option(
        0,
        "N",
        "A hint's row is N rows before the row it forecasts; 1 if it is dated when it was made.",
        parse=partial(_parse_count, minimum=0, maximum=10_000),
        cli_type=int,
    )
    hint_units: str | None = option(
        None,
        "KIND",
        "input, if hints are in the table's units, or scores. By default inferred.",
        parse=create_choice_parser(HINT_UNITS),
    )
    price: str | None = option(
        None,
        "COLUMN",
        "Where a row describes one asset, its price; by default the adjusted close or close.",
        parse=parse_column,
    )
    ticker: str | None = option(
        None, "COLUMN", "In a long table, the column that names the asset.", parse=parse_column
    )
    wide: bool = option(False, "", "Every numeric column is an asset, whatever it looks like.")
    drop: tuple[str, ...] = option(
        (), "COLUMN", "A column or asset not to trade. May be repeated.", parse=parse_names
    )
    accept_moves: bool = option(
        False, "", "Accept price moves that look like a split or a unit error.", is_per_call=True
    )
    delist_after: int | None = option(
        None, "N", "Sell an asset after N rows without a price.", parse=check_integer, cli_type=int
    )
    periods: float | None = option(
        None, "N", "Rows per year; by default from the dates, or 252.", **_POSITIVE
    )
    window: int | None = option(
        None,
        "N",
        "For olmar, rmr, corn and the built-in hints (5), and anticor (30).",
        parse=partial(_parse_count, maximum=10_000),
        cli_type=int,
    )
    threshold: float | None = option(
        None, "E", "For olmar (10), rmr (5), pamr and cwmr (0.5), and corn (0.1).", **_POSITIVE
    )
    smoothness: float | None = option(None, "B", "For optmd; 16 by default.", **_POSITIVE)
    plain: bool | None = option(None, "", "For optmd: the thesis's step, without stabilisation.")
    step: float | None = option(None, "S", "For eg; 0.05 by default.", **_POSITIVE)
    samples: int | None = option(
        None,
        "N",
        "For universal; 10,000 by default.",
        parse=partial(_parse_count, maximum=5_000_000),
        cli_type=int,
    )
    seed: int = option(
        0,
        "N",
        "For universal and the random hints.",
        parse=partial(_parse_count, minimum=0, maximum=2**53),
        cli_type=int,
    )

    @property
    def methods(self) -> tuple[str, ...]:
        return (self.method,) if isinstance(self.method, str) else self.method

    def validate(self) -> None:
        for name in _EXCLUSIVE_SETTINGS:
            owners = [method for method, settings in METHOD_SETTINGS.items() if name in settings]
            if getattr(self, name) and not set(owners) & set(self.methods):
                raise InputError(
                    f"--{name} is a setting of --method {', '.join(owners)}, not of "
                    f"{', '.join(self.methods)}."
                )
        if isinstance(self.method, str):
            names = SHARED_SETTINGS | METHOD_SETTINGS[self.method]
            self.set_values(**{name: self.get_setting(self.method, name) for name in names})
        if self.window == 1 and any(method.startswith("anticor") for method in self.methods):
            raise InputError("Anticor needs a --window of at least 2, not 1.")
        if self.wide and (self.price or self.ticker):
            raise InputError("--wide cannot be combined with --price or --ticker.")

    def get_setting(self, method: str, name: str) -> float:
        """Return an option's value, or its default for `method`."""
        value: float | None = getattr(self, name)
        return (SHARED_SETTINGS | METHOD_SETTINGS[method])[name] if value is None else value
