# A page that is not named here appears under "Reference".
nav:
  - Getting started: index.md
  - Jobs: [portfolio.md, blend.md, learn.md, track.md, daily.md, input.md, cli.md]
  - Learners:
      - learners.md
      - auto.md
      - predictions.md
      - domains.md
      - regret.md
      - applications.md
      - extending.md
  - Research: [environments.md, sweeps.md, compare-algorithms.md, experiments.md]
  - Reference: ["*"]
  - Project: [architecture.md, benchmarks.md]
