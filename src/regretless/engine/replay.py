"""The inputs of a run, from which it can be replayed."""

from dataclasses import dataclass

from regretless.arrays import Array
from regretless.engine.learner import Learner
from regretless.engine.rounds import RunRecord
from regretless.engine.schedule import FeedbackSchedule
from regretless.hints import Predictor, Trusted
from regretless.losses import Stream
from regretless.losses.rows import Rows
from regretless.state import clone


@dataclass
class Replay:
    """A run's inputs. `start` is the learner before the run; clone it to replay."""

    start: Learner
    losses: Stream
    predictor: Predictor
    contexts: Rows | None
    schedule: FeedbackSchedule

    def play(self, learner: Learner, column_count: int = 0, first_column: int = 0) -> RunRecord:
        """Advance `learner`, and record `column_count` ticket columns from `first_column`."""
        learner.discard_open_round()
        return learner.round_state.play(
            learner,
            self.losses,
            self.predictor.copy_for_run(),
            self.contexts,
            self.schedule,
            column_count=column_count,
            first_column=first_column,
        )

    def trust(self) -> tuple[list[str], Array] | None:
        """Return the hint sources' names and their weights in each round, if any were learned."""
        learner = clone(self.start)
        if isinstance(self.predictor, Trusted):
            names, first_column = self.predictor.names, learner.ticket_size + learner.dim
        elif learner.trust_column and type(self.predictor) is not Predictor:
            names, first_column = ["hint"], learner.trust_column
        else:
            return None
        return names, self.play(learner, len(names), first_column).ticket_columns
