"""Use a JAX function as the loss. JAX differentiates it; the learner stays compiled."""

import jax
import jax.numpy as jnp
import numpy as np

import regretless as rg

rng = np.random.default_rng(0)
features = rng.normal(size=(2000, 3))
counts = rng.poisson(np.exp(features @ [0.5, -0.3, 0.1]))


@jax.jit
@jax.value_and_grad
def compute_poisson_loss(weights, row, count):
    rate = row @ weights
    return jnp.exp(rate) - count * rate


losses = rg.losses.Functions(
    lambda t, x: compute_poisson_loss(x, features[t], counts[t]), dim=3, rounds=2000
)
result = rg.run(rg.OGD(rg.Ball(3)), losses)
print("weights:", result.actions[-1000:].mean(axis=0).round(2))
