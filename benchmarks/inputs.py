"""The synthetic inputs of the job benchmarks."""

from functools import partial

import numpy as np

import regretless as rg
from benchmarks.timing import generate_matrix

VOWPAL_WABBIT_OPTIONS = "--quiet --loss_function logistic"


def generate_labelled_rows(row_count, dim):
    """Return features, and labels of -1 or 1 from a logistic model."""
    features = generate_matrix(row_count, dim).round(5)
    margins = 3 * features @ generate_matrix(1, dim, seed=1)[0] * dim**0.5
    return features, np.where(np.random.default_rng(2).logistic(margins) > 0, 1, -1)


def format_vowpal_wabbit_lines(features, labels):
    template = "{} | " + " ".join(f"{index}:{{}}" for index in range(features.shape[1]))
    return [template.format(label, *row) for label, row in zip(labels.tolist(), features.tolist())]


def generate_job_inputs(row_count, dim):
    """Return the positional arguments of each job's function, by the job's name."""
    values = generate_matrix(row_count, dim)
    targets = values.mean(axis=1) + 0.1 * generate_matrix(row_count, 1, seed=1)[:, 0]
    positions = values.cumsum(axis=0)
    return {
        "portfolio": (100 * np.exp(0.003 * positions),),
        "blend": (values, targets),
        "learn": (values, targets),
        "track": (positions,),
    }


def create_job_run(job_name, inputs):
    """Return a function that runs a job's default method on `inputs`."""
    return partial(getattr(rg, job_name), *inputs)
