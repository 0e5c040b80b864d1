"""Format 1 migrations of domains, losses, hints, the engine and solvers."""

from regretless.state.format1 import auto
from regretless.state.format1.migration import ClassMigration
from regretless.state.records import Record

_DOMAIN, _PREDICTOR = "domains.base.Domain", "hints.base.Predictor"
_DYNAMICS, _STREAM, _MARGIN = (
    "hints.dynamics.Dynamics",
    "losses.base.Stream",
    "losses.margins.Margin",
)
_BINARY_MARGIN, _PENALTY = "losses.margins._TwoClass", "losses.composite.Penalty"
# A node of a linked list, which its owner's migration reads or drops.
_LIST_NODE = ClassMigration("")


def _drop_fields(*names: str) -> dict[str, str | None]:
    return dict.fromkeys(names)


def _convert_open_round(record: Record) -> None:
    if open_round := record.fields.get("_open_round"):
        open_round["hint_gradient"] = open_round.pop("hinted")


def _convert_network(record: Record) -> None:
    record.fields["node_count"] = record.fields.pop("work").shape[1]


def _convert_candidates(record: Record) -> None:
    node, candidates = record.fields.pop("chain"), []
    while "first" in node.fields:
        candidates.append(node.fields["first"])
        node = node.fields.pop("rest")  # Removing the link ends a cycle in a damaged file.
    record.fields["candidates"] = candidates


def _convert_source_weights(record: Record) -> None:
    record.fields["dim"] = len(record.fields.pop("gradient"))


MIGRATIONS = {
    "domains.active_set.ActiveSet": ClassMigration(
        "domains.active_set",
        renames=_drop_fields("sides", "away", "active", "count", "triangle", "prices"),
    ),
    _DOMAIN: ClassMigration(
        "domains.domain", renames={"shrinks": "has_l1_prox", "holds": "has_turnover_prox"}
    ),
    "domains.constrained.Affine": ClassMigration("domains.affine", _DOMAIN, {"levels": "offsets"}),
    "domains.constrained.CappedSimplex": ClassMigration("domains.capped_simplex", _DOMAIN),
    "domains.constrained.L1Ball": ClassMigration("domains.l1_ball", _DOMAIN, {"sizes": None}),
    "domains.constrained.Product": ClassMigration(
        "domains.product", _DOMAIN, {"_factors": "factors"} | _drop_fields("_starts", "chain")
    ),
    "domains.constrained._End": _LIST_NODE,
    "domains.constrained._Link": _LIST_NODE,
    "domains.flows.Network": ClassMigration(
        "domains.network", renames={"drops": None}, convert=_convert_network
    ),
    "domains.paths.Paths": ClassMigration(
        "domains.paths",
        _DOMAIN,
        {"order": "edge_indices"} | _drop_fields("first", "least", "logs", "mass", "shares"),
    ),
    "domains.polytope.Polytope": ClassMigration(
        "domains.polytope",
        _DOMAIN,
        {
            "_below": "inequalities",
            "_equal": "equations",
            "_bounds": "bounds",
            "_unit": "length_scale",
        },
    ),
    "domains.sets.Ball": ClassMigration("domains.ball", _DOMAIN),
    "domains.sets.Box": ClassMigration("domains.box", _DOMAIN),
    "domains.sets.Reals": ClassMigration("domains.reals", _DOMAIN),
    "domains.sets.Simplex": ClassMigration("domains.simplex", _DOMAIN),
    "game.driver.Backlog": ClassMigration("engine.pending_hint_sum", renames={"fault": None}),
    "game.learner.Learner": ClassMigration(
        "engine.learner", renames={"_game": "_round_state"}, convert=_convert_open_round
    ),
    "game.pending.NoContexts": ClassMigration(
        "engine.no_contexts", "losses.rows.Rows", {"nothing": None}
    ),
    "game.pending.Pending": ClassMigration("engine.pending_rounds", "losses.rows.Rows"),
    "game.rounds.Game": ClassMigration(
        "engine.round_state",
        renames={
            "backlog": "pending_hints",
            "held": "scheduled_rounds",
            "waiting": "deferred_rounds",
        },
    ),
    "hints.base.Given": ClassMigration("hints.given", _PREDICTOR),
    "hints.base.Hints": ClassMigration("hints.hints"),
    _PREDICTOR: ClassMigration("hints.predictor"),
    _DYNAMICS: ClassMigration("hints.dynamics"),
    "hints.dynamics.Identity": ClassMigration("hints.identity", _DYNAMICS),
    "hints.dynamics.LinearMap": ClassMigration("hints.linear_map", _DYNAMICS, {"before": None}),
    "hints.fitting.Candidates": ClassMigration(
        "hints.candidates",
        _DYNAMICS,
        {"foreseen": "predictions", "clock": "round_count"}
        | _drop_fields("scores", "proposed", "miss"),
        _convert_candidates,
    ),
    "hints.fitting.Fitted": ClassMigration(
        "hints.fitted",
        _DYNAMICS,
        {
            "change": "coefficients",
            "cross": "cross_moments",
            "before": "previous_point",
            "squares": "squared_steps",
            "lower": None,
        },
    ),
    "hints.fitting._Chain": _LIST_NODE,
    "hints.fitting._End": _LIST_NODE,
    "hints.predictors.Biased": ClassMigration("hints.biased", "hints.predictors.Noisy"),
    "hints.predictors.Called": ClassMigration("hints.function", _PREDICTOR),
    "hints.predictors.Noisy": ClassMigration("hints.noisy", "hints.predictors.Random"),
    "hints.predictors.Perfect": ClassMigration("hints.perfect", _PREDICTOR),
    "hints.predictors.Previous": ClassMigration("hints.previous", _PREDICTOR),
    "hints.predictors.PreviousGradient": ClassMigration(
        "hints.previous_gradient", "hints.predictors.RunningMean"
    ),
    "hints.predictors.Random": ClassMigration("hints.random", _PREDICTOR),
    "hints.predictors.RunningMean": ClassMigration(
        "hints.running_mean", _PREDICTOR, {"mean": "hints"}
    ),
    "hints.predictors._Mean": ClassMigration("hints.mean_gradient", "hints.base.Hints"),
    "hints.trusted.Trusted": ClassMigration(
        "hints.trusted", _PREDICTOR, {"belief": "source_weights"}
    ),
    "hints.trusted._Belief": ClassMigration(
        "hints.source_weights", renames={"slope": "peak_norm"}, convert=_convert_source_weights
    ),
    "learners.rivals.Rivals": ClassMigration(
        "solvers.saddle_point_learner",
        "game.learner.Learner",
        {
            "latest": "last_action",
            "actions": "action_sum",
            "gradients": "gradient_sum",
            "sums": "totals",
            "hinted": None,
        },
        auto.resize_saddle_point,
    ),
    "losses.base.Scaled": ClassMigration("losses.scaled", _STREAM),
    _STREAM: ClassMigration("losses.stream", "losses.rows.Rows"),
    "losses.base.Sum": ClassMigration("losses.sum", _STREAM),
    "losses.basic.Linear": ClassMigration("losses.linear", _STREAM),
    "losses.basic.LogWealth": ClassMigration("losses.log_wealth", _STREAM),
    "losses.basic.Quadratic": ClassMigration("losses.quadratic", _STREAM),
    "losses.basic.Sightings": ClassMigration("losses.sightings", _STREAM),
    _PENALTY: ClassMigration("losses.penalty", _STREAM),
    "losses.composite.Regulariser": ClassMigration("losses.regulariser", _PENALTY),
    "losses.composite.Turnover": ClassMigration("losses.turnover", _PENALTY),
    "losses.margins.Absolute": ClassMigration("losses.absolute", _MARGIN),
    "losses.margins.Hinge": ClassMigration("losses.hinge", _BINARY_MARGIN),
    "losses.margins.Huber": ClassMigration("losses.huber", _MARGIN),
    "losses.margins.Logistic": ClassMigration("losses.logistic", _BINARY_MARGIN),
    _MARGIN: ClassMigration("losses.margin", _STREAM),
    "losses.margins.Percentage": ClassMigration("losses.percentage", _MARGIN),
    "losses.margins.Pinball": ClassMigration("losses.pinball", _MARGIN),
    "losses.margins.Squared": ClassMigration("losses.squared", _MARGIN),
    _BINARY_MARGIN: ClassMigration("losses.binary_margin", _MARGIN),
    "losses.rows.Contexts": ClassMigration("losses.contexts", "losses.rows.Rows"),
    "losses.rows.Rows": ClassMigration("losses.rows"),
    "tasks.games._Matrix": ClassMigration("solvers.bilinear_payoff", _STREAM, {"rounds": "rows"}),
}
