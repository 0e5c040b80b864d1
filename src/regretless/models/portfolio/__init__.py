"""Portfolio strategies, and the learner that trades one of them and pays its fees."""
