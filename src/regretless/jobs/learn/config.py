"""The options of `learn`."""

from dataclasses import KW_ONLY, dataclass
from functools import partial

from regretless.errors import InputError
from regretless.jobs.learn.labels import Label, parse_classes, parse_positive_label
from regretless.pipeline import IntervalConfig, option, register_config
from regretless.pipeline.config import create_choice_parser, parse_column, parse_names
from regretless.pipeline.timing import parse_count_or_duration

TASKS = ("classification", "regression")
LOSSES = ("logistic", "squared")
METHODS = ("auto", "ensemble", "linear")


@register_config("learn.config")
@dataclass(frozen=True)
class LearnConfig(IntervalConfig):
    """The options of `Learn` and `learn`. `regretless learn --help` describes each."""

    target: str | None = option(
        None,
        "COLUMN",
        "The column to predict. By default one named like a target, or else the last.",
        parse=parse_column,
    )
    _: KW_ONLY
    task: str | None = option(
        None,
        "NAME",
        "classification or regression. By default the first table's targets decide.",
        parse=create_choice_parser(TASKS),
    )
    method: str = option(
        "auto",
        "NAME",
        "ensemble (forest, neighbours and linear models), linear (faster), or auto (default): "
        "linear for free text, sparse or very wide input, and otherwise ensemble.",
        parse=create_choice_parser(METHODS),
    )
    loss: str | None = option(
        None,
        "NAME",
        "For two classes: logistic (default) or squared.",
        parse=create_choice_parser(LOSSES),
    )
    classes: tuple[Label, ...] | None = option(
        None,
        "A,B,...",
        "All labels. Any other label is then an error.",
        parse=parse_classes,
        is_repeatable=True,
    )
    positive: float | str | None = option(
        None,
        "LABEL",
        "Predict the probability of this label, against all others.",
        parse=parse_positive_label,
    )
    weight: str | None = option(None, "COLUMN", "The column of sample weights.", parse=parse_column)
    text: tuple[str, ...] = option(
        (),
        "COLUMN",
        "A column to read as categories or words. May be repeated.",
        parse=parse_names,
        accumulates=True,
    )
    drop: tuple[str, ...] = option(
        (),
        "COLUMN",
        "A column that is not a feature. May be repeated.",
        parse=parse_names,
        accumulates=True,
    )
    delay: int | str = option(
        0,
        "N|DURATION",
        "A target arrives this many rows, or a duration such as 2h, later than usual.",
        parse=partial(parse_count_or_duration, minimum=0),
    )

    def validate(self) -> None:
        if self.classes or self.positive is not None or self.loss == "logistic":
            if self.task == "regression":
                raise InputError("A regression has no classes, and its loss is squared.")
            self.set_values(task="classification")
        if self.level and self.task == "classification":
            raise InputError("--level gives intervals for a regression, but the target is a class.")
        if self.classes and self.positive not in (None, *self.classes):
            raise InputError(f"positive={self.positive!r} is not one of classes={self.classes}.")
