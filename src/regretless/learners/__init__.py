"""General online learners. Each is a `Learner`, so each can be a member of an ensemble."""
