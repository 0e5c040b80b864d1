"""Expand the `learners` and `environments` arguments of a sweep into one spec per grid point."""

import inspect
import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import regretless as rg
from regretless.engine import Learner
from regretless.environments import Draw, Environment, make
from regretless.errors import InputError, make_unknown_name_error

MAX_GRID_POINTS = 100_000

type Settings = dict[str, Any]


@dataclass(frozen=True)
class GridPoint:
    """A named learner or environment. `grid` holds the values of the settings that vary."""

    name: str
    grid: Settings

    @property
    def label(self) -> str:
        settings = (f"{key}={format_setting(value)}" for key, value in self.grid.items())
        return " ".join([self.name, *settings])


@dataclass(frozen=True)
class LearnerSpec(GridPoint):
    """A learner's factory, and all its settings at one grid point."""

    factory: Callable[..., Learner]
    settings: Settings

    def create_learner(self, environment: Environment | Draw, draw: Draw) -> Learner:
        """Create the learner, with the constants that it accepts and the environment knows."""
        constants = {
            "horizon": len(draw.losses),
            "dynamics": draw.dynamics,
            "lipschitz": getattr(environment, "lipschitz", None),
            "smoothness": getattr(environment, "smoothness", None),
        }
        parameters = inspect.signature(self.factory).parameters
        settings: Settings = {
            name: value
            for name, value in constants.items()
            if name in parameters and _is_usable_constant(value)
        }
        settings |= {name: value for name, value in self.settings.items() if name != "hints"}
        if isinstance(step := settings.get("step"), Mapping):
            settings["step"] = _create_part("step rule", rg.steps, rg.steps.Step, step)
        return _call_factory(self.name, self.factory, draw.domain, **settings)

    def create_hints(self, seed: int) -> object:
        hints = self.settings.get("hints", "none")
        if isinstance(hints, str):
            hints = {"name": hints}
        if not (isinstance(hints, Mapping) and isinstance(hints.get("name"), str)):
            return hints
        if hints["name"].casefold() == "none":
            return None
        return _create_part("predictor", rg.hints, rg.hints.Predictor, hints, seed=seed)


@dataclass(frozen=True)
class EnvironmentSpec(GridPoint):
    """An environment at one grid point, or one fixed `Draw`."""

    environment: Environment | Draw

    def draw(self, seed: int) -> Draw:
        source = self.environment
        return source if isinstance(source, Draw) else source.draw(seed)


def expand_learners(learners: object) -> list[LearnerSpec]:
    specs = []
    for point, factory, settings in _expand_grids(learners, "learner"):
        if isinstance(factory, str):
            factory = _find_class("learner", rg, Learner, factory)
        if not callable(factory):
            raise InputError(
                f"Each run needs a new learner. For {point.name!r}, give its name, its class, or a "
                f"function of the domain, not {factory!r}."
            )
        specs.append(LearnerSpec(point.name, point.grid, factory, settings))
    return specs


def expand_environments(environments: object) -> list[EnvironmentSpec]:
    specs = []
    for point, source, settings in _expand_grids(environments, "environment"):
        name = point.name
        if isinstance(source, str):
            source = make(source, **settings)
        elif callable(source):
            source = _call_factory(name, source, **settings)
        elif settings:
            raise InputError(f"{name!r} is an instance, so it takes no {next(iter(settings))}.")
        if not isinstance(source, Environment | Draw):
            raise InputError(f"{name!r} is not an environment from rg.environments, nor a Draw.")
        specs.append(EnvironmentSpec(name, point.grid, source))
    return specs


def format_setting(value: object) -> str:
    """Return a setting's value as one line of text."""
    if isinstance(value, Mapping):
        pairs = (f"{key}={format_setting(item)}" for key, item in value.items() if key != "name")
        return f"{value.get('name', '')}({', '.join(pairs)})"
    if isinstance(value, rg.hints.Predictor | rg.steps.Step):
        numbers = {key: item for key, item in vars(value).items() if isinstance(item, int | float)}
        return format_setting({"name": type(value).__name__, **numbers})
    return f"{value:.12g}" if isinstance(value, float) else " ".join(str(value).split())


def _expand_grids(entries: object, kind: str) -> Iterator[tuple[GridPoint, object, Settings]]:
    """Yield each grid point, with the value of its key `kind` and its other settings."""
    if not isinstance(entries, Mapping):
        items = entries if isinstance(entries, list | tuple) else [entries]
        entries = {_get_default_name(item, kind): item for item in items}
        if len(entries) < len(items):
            raise InputError(f"Two {kind}s have the same name. Give a dictionary of them by name.")
    if not entries:
        raise InputError(f"There is no {kind} to compare.")
    for name, entry in entries.items():
        options = dict(entry) if isinstance(entry, Mapping) else {kind: entry}
        factory = options.pop(kind, name)
        axes = {
            key: value if isinstance(value, list | tuple | range) else [value]
            for key, value in options.items()
        }
        if not 0 < (count := math.prod(map(len, axes.values()))) <= MAX_GRID_POINTS:
            raise InputError(
                f"The grid of {name!r} has {count:,} points; use 1 to {MAX_GRID_POINTS:,}."
            )
        for values in itertools.product(*axes.values()):
            settings = dict(zip(axes, values))
            grid = {key: value for key, value in settings.items() if len(axes[key]) > 1}
            yield GridPoint(str(name), grid), factory, settings


def _get_default_name(entry: object, kind: str) -> str:
    entry = entry.get(kind, kind) if isinstance(entry, Mapping) else entry
    return entry if isinstance(entry, str) else getattr(entry, "__name__", type(entry).__name__)


def _is_usable_constant(value: object) -> bool:
    return 0 < value < math.inf if isinstance(value, int | float) else value is not None


def _find_class(kind: str, module: ModuleType, base: type, name: str) -> type:
    """Return the exported subclass of `base` with this name, ignoring case and hyphens."""

    def is_subclass(export: str) -> bool:
        value = getattr(module, export)
        return isinstance(value, type) and issubclass(value, base) and value is not base

    normalised_name = name.replace("-", "").replace("_", "").casefold()
    for export in module.__all__:
        # The name is compared first, since reading an export imports its module.
        if export.casefold() == normalised_name and is_subclass(export):
            return getattr(module, export)
    raise make_unknown_name_error(kind, name, filter(is_subclass, module.__all__))


def _create_part(
    kind: str, module: ModuleType, base: type, spec: Mapping[str, object], **defaults: object
) -> object:
    """Create the class that `spec["name"]` names, with those `defaults` that it accepts."""
    settings = dict(spec)
    cls = _find_class(kind, module, base, str(settings.pop("name", "")))
    parameters = inspect.signature(cls).parameters
    accepted = {name: value for name, value in defaults.items() if name in parameters}
    return _call_factory(cls.__name__, cls, **accepted | settings)


def _call_factory[T](
    name: str, factory: Callable[..., T], /, *arguments: object, **settings: object
) -> T:
    signature = inspect.signature(factory)
    try:
        signature.bind(*arguments, **settings)
    except TypeError as error:
        for key in settings.keys() - signature.parameters.keys():
            raise make_unknown_name_error(f"{name} setting", key, signature.parameters) from None
        raise InputError(f"{name} cannot be created: {error}.") from None
    return factory(*arguments, **settings)
