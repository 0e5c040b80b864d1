"""Format 1 migrations of learners."""

from regretless.state.format1 import auto, rules
from regretless.state.format1.migration import ClassMigration
from regretless.state.records import Record

_LEARNER, _MIRROR = "game.learner.Learner", "learners.mirror.MirrorDescent"
_ENSEMBLE, _EXPERTS = "learners.ensemble.Ensemble", "learners.experts.Experts"
_PRECONDITIONED = "learners.preconditioned.Preconditioned"


def _convert_coin_betting(record: Record) -> None:
    record.fields["descent_scale"] = 0.0


def _convert_gradient_estimator(record: Record) -> None:
    state = record.fields.pop("state")
    record.fields["generator"] = Record("learners.random_generator", {"state": state})


def _convert_discounted_ridge(record: Record) -> None:
    ridge = record.fields.pop("ridge").fields
    record.fields |= {"norm": ridge["metric"]} | {k: ridge[k] for k in ("forgetting", "moment")}


MIGRATIONS = {
    **rules.MIGRATIONS,
    **auto.MIGRATIONS,
    _MIRROR: ClassMigration(
        "learners.mirror_descent",
        _LEARNER,
        {
            "fixed_step": "anchor_step",
            "spare": None,
            "recalled": "last_penalty",
            "clock": "dynamics_round",
            "audited": None,
        },
    ),
    "learners.descent.DMD": ClassMigration("learners.dmd", _MIRROR),
    "learners.descent.ExponentiatedGradient": ClassMigration(
        "learners.exponentiated_gradient", _MIRROR
    ),
    "learners.descent.OGD": ClassMigration("learners.ogd", _MIRROR),
    "learners.descent.OMD": ClassMigration("learners.omd", _MIRROR),
    "learners.descent.OptDMD": ClassMigration("learners.opt_dmd", _MIRROR),
    "learners.descent.OptDMDMod": ClassMigration("learners.opt_dmd_mod", _MIRROR),
    "learners.descent.OptMD": ClassMigration("learners.opt_md", _MIRROR),
    _ENSEMBLE: ClassMigration(
        "learners.ensemble",
        _LEARNER,
        {"member_size": "member_ticket_size", "scores": None},
        auto.resize_ensemble,
    ),
    "learners.ader.Ader": ClassMigration("learners.ader", _ENSEMBLE),
    "learners.sword.SwordPP": ClassMigration(
        "learners.sword_pp",
        _ENSEMBLE,
        {
            "charge": "movement_cost",
            "latest": "last_action",
            "before": "last_member_actions",
            "hinted": None,
        },
    ),
    _EXPERTS: ClassMigration(
        "learners.experts", _LEARNER, {"latest": "last_action", "direction": None}
    ),
    "learners.experts.AdaHedge": ClassMigration("learners.ada_hedge", _EXPERTS),
    "learners.experts.BOA": ClassMigration("learners.boa", _EXPERTS),
    "learners.experts.FixedShare": ClassMigration("learners.fixed_share", _EXPERTS),
    "learners.experts.Hedge": ClassMigration("learners.hedge", _EXPERTS),
    "learners.experts.MLPoly": ClassMigration("learners.ml_poly", _EXPERTS),
    "learners.experts.SoftBayes": ClassMigration("learners.soft_bayes", _EXPERTS),
    "learners.ftrl.FTRL": ClassMigration(
        "learners.ftrl",
        _LEARNER,
        {"summed": "gradient_sum", "gradient": "last_gradient", "latest": "last_action"},
    ),
    "learners.ftrl.OptimisticFTRL": ClassMigration(
        "learners.optimistic_ftrl", "learners.ftrl.FTRL"
    ),
    "learners.leader.OptimisticFTL": ClassMigration(
        "learners.optimistic_ftl",
        _LEARNER,
        {
            "latest": "last_action",
            "summed": "minimiser_sum",
            "gradient": "last_gradient",
            "count": "update_count",
        },
    ),
    "learners.metrics.Diagonal": ClassMigration(
        "learners.diagonal_norm", renames={"entries": "diagonal", "work": None}
    ),
    "learners.metrics.Dense": ClassMigration(
        "learners.dense_norm", renames={"lower": None, "work": None}
    ),
    _PRECONDITIONED: ClassMigration("learners.preconditioned", _LEARNER, {"metric": "norm"}),
    "learners.adagrad.AdaGrad": ClassMigration(
        "learners.ada_grad",
        _PRECONDITIONED,
        {"squares": "squared_errors", "separable": "is_separable"},
    ),
    "learners.newton.ONS": ClassMigration("learners.ons", _PRECONDITIONED, {"solved": None}),
    "learners.ridge.Ridge": ClassMigration("learners.ridge"),  # Merged into its owner.
    "learners.ridge.DiscountedRidge": ClassMigration(
        "learners.discounted_ridge",
        _LEARNER,
        {"oblique": None, "bend": None},
        _convert_discounted_ridge,
    ),
    "learners.betting.CoinBetting": ClassMigration(
        "learners.coin_betting",
        _LEARNER,
        {
            "summed": "outcome_sum",
            "coin": None,
            "squares": "squared_norm_sum",
            "first": "first_norm",
            "widest": "max_norm",
        },
        _convert_coin_betting,
    ),
    "learners.intervals.StronglyAdaptive": ClassMigration(
        "learners.strongly_adaptive",
        _LEARNER,
        {
            "squares": "squared_norm_sums",
            "gains": "outcome_sums",
            "clock": "next_round",
            "levels": "level_count",
            "widest": "loss_range",
        },
    ),
    "learners.routing.Router": ClassMigration(
        "learners.router",
        _LEARNER,
        {
            "tuned": "is_adaptive",
            "expected": None,
            "spent": "gap_sum",
            "latest": "last_action",
            "audited": None,
        },
    ),
    "learners.probing.Prober": ClassMigration(
        "learners.gradient_estimator",
        renames={
            "points": "query_count",
            "pulls": "shrinks_to_center",
            "middle": None,
            "unread": None,
        },
        convert=_convert_gradient_estimator,
    ),
    "learners.bandit.Bandit": ClassMigration(
        "learners.bandit",
        _LEARNER,
        {
            "prober": "estimator",
            "memory": "mean_estimate",
            "count": "update_count",
            "offset": "baseline_offset",
        },
        auto.resize_bandit,
    ),
}
