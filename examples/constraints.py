"""Learn portfolio weights with a cap on each stock and a limit on a sector."""

import numpy as np

import regretless as rg

market = rg.losses.LogWealth(rg.samples.nyse_relatives()[:1000, :8])
sector = [1, 1, 1, 1, 1, 0, 0, 0]
domain = rg.Polytope([sector], [0.4], equal=(np.ones(8), [1]), lower=0, upper=0.25)

result = rg.run(rg.OGD(domain, step=0.5), market)
print("last weights:", result.actions[-1].round(3))
print(
    f"largest weight {result.actions.max():.3f}, in the sector {max(result.actions @ sector):.3f}"
)
print(f"regret {result.regret():.3f}, proved bound {result.certificate().bound:.3f}")
