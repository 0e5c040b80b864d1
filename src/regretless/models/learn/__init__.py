"""Online classification and regression models.

`base` has what the three learners share: `binary`, `multiclass` and `regression`. Each combines
linear models (`additive`, `softmax`) with optional non-linear ones (`nonlinear`) in a stack.
"""
