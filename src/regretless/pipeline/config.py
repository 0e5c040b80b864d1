"""A job's options. Its command line and its Python signatures derive from one frozen dataclass."""

from collections.abc import Callable, Collection, Iterable, Mapping
from copy import copy
from dataclasses import dataclass, field, fields
from functools import cache
from inspect import Signature, signature
from typing import Any, Self

from regretless.errors import InputError, make_unknown_name_error
from regretless.models.conformal.base import parse_levels
from regretless.state import Stateful, register
from regretless.state.fields import Data

type Parser = Callable[[Any, str], object]

REVISION_POLICIES = ("keep", "refit", "error")


@dataclass(frozen=True)
class Option:
    """The description of one option.

    Attributes:
        metavar: The placeholder in `--help`; empty for a flag without a value.
        help: One or two sentences, for `--help` and the reference.
        parse: Validates and normalises a value that is not None, given the option's name.
        cli_type: What the command line converts the text to, before `parse`.
        flag: The command-line name, if it is not `--` and the option's name.
        is_repeatable: Whether the flag may be given several times. Otherwise that is an error.
        accumulates: Whether a later call adds its values to those of the state.
        is_per_call: Whether the value applies to one call only, and is not saved.
    """

    metavar: str
    help: str
    parse: Parser | None = None
    cli_type: type = str
    flag: str | None = None
    is_repeatable: bool = False
    accumulates: bool = False
    is_per_call: bool = False


def option(default: object, metavar: str, help: str, **description: Any) -> Any:  # noqa: ANN401
    """Declare a field of a `Config`. `description` holds the other attributes of `Option`.

    An option whose default is `()` is repeatable, and one without a `metavar` is a flag.
    """
    description.setdefault("is_repeatable", default == ())
    if not metavar:
        description |= {"cli_type": bool, "parse": lambda value, _: bool(value)}
    return field(default=default, metadata={"option": Option(metavar, help, **description)})


def parse_names(names: str | Iterable[object], option_name: str) -> tuple[str, ...]:
    """Return one column name or several, without duplicates and in the order given."""
    if not isinstance(names, Iterable):
        raise InputError(f"{option_name} must be a column name or a list of them, not {names!r}.")
    return (names,) if isinstance(names, str) else tuple(dict.fromkeys(map(str, names)))


def parse_column(name: object, option_name: str) -> str:
    """Return a column name."""
    if not isinstance(name, str):
        raise InputError(f"{option_name} must be a column name, not {type(name).__name__}.")
    return name


def create_choice_parser(choices: Collection[str]) -> Parser:
    """Return a parser for one of `choices`, in any letter case and with `_` for `-`."""

    def parse_choice(value: object, option_name: str) -> str:
        choice = str(value).casefold().replace("_", "-")
        if choice not in choices:
            raise make_unknown_name_error(option_name, str(value), choices)
        return choice

    return parse_choice


@dataclass(frozen=True, kw_only=True)
class Config(Stateful):
    """The options that a job's state fixes. A subclass declares each with `option`."""

    #: The name of a built-in hint. The job's `hint=` argument takes a table as well.
    hint: str | None = None

    def __post_init__(self) -> None:
        for name, description in self.get_options().items():
            if description.parse and (value := getattr(self, name)) is not None:
                self.set_values(**{name: description.parse(value, name)})
        self.validate()

    def validate(self) -> None:
        """Check the options against each other, and fill dependent defaults with `set_values`."""

    def get_ids(self) -> tuple[str, ...]:
        """Return the columns that identify the series."""
        return ()

    def get_interval_levels(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """Return the percentages of the intervals, and the quantiles, to add to the output."""
        return (), ()

    def set_values(self, **values: object) -> None:
        """Set options during construction."""
        vars(self).update(values)

    @classmethod
    @cache
    def get_options(cls) -> dict[str, Option]:
        """Return each option's description: the job's own first, then the shared ones."""
        ordered = sorted(fields(cls), key=lambda item: item.name not in cls.__annotations__)
        return {item.name: item.metadata["option"] for item in ordered if item.metadata}

    @classmethod
    def get_signature(cls) -> Signature:
        """Return the constructor's signature, with the job's own options first."""
        parameters = signature(cls).parameters.values()
        return Signature(
            sorted(parameters, key=lambda p: (p.kind, p.name not in cls.__annotations__))
        )

    @classmethod
    def get_flag(cls, name: str) -> str:
        """Return an option's name on the command line."""
        description = cls.get_options().get(name)
        return (description and description.flag) or "--" + name.replace("_", "-")

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, object]) -> Self:
        """Create a config. An argument that is None takes the option's default."""
        names = [item.name for item in fields(cls)]
        for name in arguments.keys() - names:
            raise make_unknown_name_error("option", name, names)
        given: dict[str, Any] = {name: v for name, v in arguments.items() if v is not None}
        return cls(**given)

    def to_dict(self) -> dict[str, object]:
        """Return the options that are set."""
        values = {item.name: getattr(self, item.name) for item in fields(self)}
        return {
            name: v
            for name, v in values.items()
            if not (v is None or (isinstance(v, tuple) and not v))
        }

    def reset_per_call_options(self) -> Self:
        """Return a copy in which every per-call option has its default."""
        names = [name for name, item in self.get_options().items() if item.is_per_call]
        config = copy(self)
        config.set_values(**{name: getattr(type(self), name) for name in names})
        return config

    def revalidate(self) -> bool:
        """Validate a loaded config, which was not constructed."""
        if any(getattr(self, f.name) is None and f.default is not None for f in fields(self)):
            return False
        self.__post_init__()
        return True


@dataclass(frozen=True, kw_only=True)
class SeriesConfig(Config):
    """The options of a job that takes several series, and targets that arrive late."""

    id: tuple[str, ...] = option(
        (), "COLUMN", "A column that identifies the series. May be repeated.", parse=parse_names
    )
    revisions: str = option(
        "keep",
        "POLICY",
        "For a target that differs from the one learned: keep (default) what was learned, "
        "refit on the whole table, or error.",
        parse=create_choice_parser(REVISION_POLICIES),
        is_per_call=True,
    )

    def get_ids(self) -> tuple[str, ...]:
        return self.id


@dataclass(frozen=True, kw_only=True)
class IntervalConfig(SeriesConfig):
    """The options of a job that can add prediction intervals. See `Task.get_point_output`."""

    level: tuple[float, ...] = option(
        (),
        "PERCENT",
        "Add a prediction interval with this coverage, such as 90. May be repeated.",
        parse=parse_levels,
        cli_type=float,
    )

    def get_interval_levels(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        return self.level, ()


def register_config[T: type[Config]](type_id: str) -> Callable[[T], T]:
    """Register a `Config` subclass for saving. An option that a file lacks takes its default."""

    def register_options(cls: T) -> T:
        declarations: dict[str, Any] = {item.name: Data().optional() for item in fields(cls)}
        return register(type_id, invariants=("revalidate()",), **declarations)(cls)

    return register_options
