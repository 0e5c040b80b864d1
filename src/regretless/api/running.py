"""Run a learner on a stream of losses."""

from regretless.api.result import Result
from regretless.engine import Learner
from regretless.engine.replay import Replay
from regretless.engine.schedule import FeedbackSchedule
from regretless.errors import InputError
from regretless.hints import as_predictor
from regretless.losses import as_stream
from regretless.state import clone


def run(
    learner: Learner,
    losses: object,
    hints: object = None,
    *,
    contexts: object = None,
    delay: int = 0,
    block: int = 1,
    keep_actions: bool = True,
) -> Result:
    """Play every round of `losses`, and advance the learner. After an error it is unchanged.

    Args:
        learner: The learner to advance.
        losses: A stream from `rg.losses`, an array of gradients, or a list of functions.
        hints: A stream of expected losses, an array of expected gradients, a predictor from
            `rg.hints`, a function, or a dictionary of such sources to combine.
        contexts: Side information for each decision, for learners that take it.
        delay: Each loss reaches the learner this many rounds late. Those not yet due at the end
            stay with it, for the next run or `learner.flush()`.
        block: Rounds are decided this many at a time, and their losses arrive together.
        keep_actions: If False, no array of shape (rounds, dim) is allocated.

    >>> import regretless as rg
    >>> run(rg.OGD(rg.Reals(1), step=0.5), rg.losses.Quadratic([[2], [2]])).losses
    array([2. , 0.5])
    """
    if not isinstance(learner, Learner):
        raise InputError(f"Expected a learner such as rg.Auto(domain), not {learner!r}.")
    stream = as_stream(losses, learner.dim)
    rows = learner.check_contexts(contexts, len(stream))
    predictor = as_predictor(hints, learner.dim)
    replay = Replay(clone(learner), stream, predictor, rows, FeedbackSchedule(delay, block))
    with learner.transaction(replay.start):
        record = replay.play(learner, column_count=learner.dim * keep_actions)
    return Result(replay, record.losses, record.ticket_columns if keep_actions else None)
