"""The result of `run`."""

from typing import TYPE_CHECKING

import numpy as np

from regretless.analysis.runs import Comparator, Run
from regretless.reports.curves import plot_comparison

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from narwhals.typing import IntoDataFrame


class Result(Run):
    """A finished run: its losses and actions, its regret, and the bound that is proved for it.

    A `comparator` is None for the best fixed point in hindsight, a point, a path of shape
    (rounds, dim), `"minimisers"` for each round's own minimiser, or what `best_path` returned.

    >>> import regretless as rg
    >>> result = rg.run(rg.OGD(rg.Ball(1), step=0.5), rg.losses.Linear([[1], [1]]))
    >>> result.regret(), result.certificate().applies
    (1.5, True)
    """

    def plot(
        self, comparator: Comparator = None, *, ax: Axes | None = None, label: str | None = None
    ) -> Axes:
        """Plot the regret after each round, and return the Matplotlib axes.

        Pass the axes to another result's `plot` to draw both together.
        """
        name = type(self.replay.start).__name__ if label is None else label
        return plot_comparison({name: self}, comparator, ax=ax)

    def to_frame(self, comparator: Comparator = None, *, like: object = None) -> IntoDataFrame:
        """Return a dataframe of each round's loss, the cumulative regret, and the action if kept.

        It uses the same library as the dataframe `like`, or else whichever is installed.
        """
        from regretless.tables import to_frame

        columns = {"round": np.arange(self.rounds), "loss": self.losses}
        columns["regret"] = self.regret_curve(comparator)
        if self.actions is not None:
            columns |= {f"x{i}": column for i, column in enumerate(self.actions.T)}
        return to_frame(columns, like=like)

    def __repr__(self) -> str:
        regret = (
            f", regret={self.losses.sum() - self.best.loss:.6g}" if "best" in vars(self) else ""
        )
        description = f"{type(self.replay.start).__name__} on {self.domain!r}, {self.rounds} rounds"
        return f"Result({description}, loss={self.losses.sum():.6g}{regret})"
