"""The Python interface of `blend`."""

from typing import Any

from regretless.jobs.blend.config import BlendConfig
from regretless.jobs.blend.model import BlendModel
from regretless.jobs.blend.summary import compute_next_weights
from regretless.jobs.blend.task import BlendTask
from regretless.pipeline import Job, JobResult, derive_signature, run_job
from regretless.pipeline.targets import attach_target
from regretless.state import register


class BlendResult(JobResult["Blend"]):
    """The result of `blend`. A figure that does not apply to the table or the loss is absent."""

    method: str
    rmse: float
    mae: float
    mape: float
    pinball: float
    coverage: float
    regret: float | None
    regret_bound: float
    excluded: int
    weights: dict[str, float]
    forecasts: dict[str, float]
    ratio_to_median: float
    horizons: dict[str, dict[str, float]]
    series: dict[str, dict[str, Any]]


@register("blend.job")
class Blend(Job[BlendConfig, BlendModel, BlendResult]):
    """Blend the forecasts in a table's numeric columns. An empty cell is an expert that sleeps.

    The arguments are the options of `regretless blend`, and `hint="previous"`.

    >>> model = Blend(method="mlpol")
    >>> model.predict({"low": 100, "high": 110})
    105.0
    >>> model.update(109)
    >>> model.predict({"low": 100, "high": 110})
    110.0
    """

    task, result_class = BlendTask(), BlendResult

    def run(self, data: object, outcomes: object = None, **arguments: object) -> BlendResult:
        """As `Job.run`. `outcomes` is the target column, if `data` does not hold it."""
        data, target = attach_target(data, outcomes, self.config.target)
        arguments.setdefault("target", target)
        return super().run(data, **arguments)  # type: ignore[arg-type]

    @property
    def weights(self) -> dict[str, float]:
        """The weights for the next row, if all experts of the latest table are awake."""
        self.score_logged_rows()
        weights = compute_next_weights(self.create_context())
        names = self.state.model.columns.names
        return dict(zip(names, weights.mean(axis=0).tolist())) if len(weights) else {}


@derive_signature(Blend)
def blend(data: object, target: object = None, **arguments: object) -> BlendResult:
    """Blend a table of forecasts, scoring each row before learning from it.

    Args:
        data: A path, a directory, a list of paths, a dataframe, a dict of columns or an array.
        target: The name of the column of outcomes, or the outcomes themselves.
        **arguments: The options of `Blend`, the arguments of `Blend.run`, and `state`.

    >>> result = blend({"low": [100, 100], "high": [110, 110]}, [109, None], method="mlpol")
    >>> result.mae, result.forecasts
    (4.0, {'2': 110.0})
    """
    data, name = attach_target(data, target)
    return run_job(Blend, data, arguments | {"target": name})
