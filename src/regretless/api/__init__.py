"""`run`, its `Result` and `check_learner`, which combine the engine with analysis and plots."""
