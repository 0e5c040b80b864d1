"""`regretless demo`"""

from typing import TYPE_CHECKING

from regretless.cli.parser import CommandParser
from regretless.errors import InputError

if TYPE_CHECKING:
    from regretless.arrays import Array

_SMOOTHNESS = 16.0  # The thesis's value, which is valid for relatives between 0.5 and 2.
_DEFAULT_PLOT_PATH = "regretless-demo.png"


def run_command(parser: CommandParser) -> None:
    plot_help = f"Where to save the plot: .png, .svg or .pdf. By default {_DEFAULT_PLOT_PATH}."
    parser.add_option("--out", "FILE", plot_help)
    out = parser.parse_arguments().get("out", _DEFAULT_PLOT_PATH)

    import numpy as np

    import regretless as rg
    from regretless.cli import printing
    from regretless.reports.formatting import Section
    from regretless.tables import check_outputs

    if not out.lower().endswith((".png", ".svg", ".pdf")):
        raise InputError(f"Cannot write {out}: end its name in .png, .svg or .pdf.")
    check_outputs([out])
    relatives = rg.samples.nyse_relatives()
    day_count, stock_count = relatives.shape
    printing.print_status(
        f"Trading {stock_count} NYSE stocks for {day_count:,} days by optimistic mirror descent."
    )
    printing.announce_compiling()

    market, simplex = rg.losses.LogWealth(relatives), rg.Simplex(stock_count)
    yesterday = rg.losses.LogWealth(np.vstack([np.ones(stock_count), relatives[:-1]]))
    losses = {
        f"OptMD, {name}": rg.run(rg.OptMD(simplex, _SMOOTHNESS), market, hints).losses
        for name, hints in (("the previous day as hint", yesterday), ("perfect hints", market))
    }
    losses["equal weight"] = market.values(simplex.center)
    best_weights = rg.analysis.best_point(market, simplex).point
    losses["best rebalanced, in hindsight"] = market.values(best_weights)
    log_wealth = {name: -np.cumsum(values) for name, values in losses.items()}
    *_, best = log_wealth.values()
    rows = [
        [name, f"{np.exp(v[-1]):.3f}", f"{best[-1] - v[-1]:.4f}"] for name, v in log_wealth.items()
    ]
    _save_plot(log_wealth, out)
    printing.print_sections(
        "NYSE(O), 1962 to 1984, without fees",
        [Section("Final wealth from 1 dollar", rows, ["", "wealth", "regret"])],
        [
            "Regret is the log of the best rebalanced portfolio's wealth over the row's own.",
            f"Saved the plot to {out}.",
            "With your own prices: regretless portfolio prices.csv --report report.html",
        ],
    )


def _save_plot(log_wealth: dict[str, Array], path: str) -> None:
    import numpy as np
    from matplotlib.figure import Figure

    from regretless.files import write_atomically
    from regretless.reports.curves import create_axes, draw_series

    figure = Figure((10, 4), layout="constrained")
    left, right = map(create_axes, figure.subplots(1, 2))
    draw_series(left, None, {name: np.exp(values) for name, values in log_wealth.items()})
    left.set(title="Wealth on NYSE(O)", xlabel="day", ylabel="wealth", yscale="log")
    learners = [name for name in log_wealth if name.startswith("OptMD")]
    draw_series(
        right, None, {name: log_wealth["equal weight"] - log_wealth[name] for name in learners}
    )
    right.set(
        title="Better hints, lower regret", xlabel="day", ylabel="regret relative to equal weight"
    )
    with write_atomically(path) as temporary_path:
        figure.savefig(temporary_path, format=path[-3:].lower(), dpi=130)
