"""`learn` beside river's forests: time per row, progressive log loss, and peak memory."""

import resource
import subprocess
import sys
import time

import numpy as np

import regretless as rg
from benchmarks.timing import (
    format_duration,
    measure_time,
    print_comparison,
    print_comparison_header,
    print_header,
    print_row,
)

ROW_COUNT, FEATURE_COUNT = 10_000, 20
LARGE_ROW_COUNT = 1_000_000


def make_stream(row_count, class_count):
    """Return rows from five Gaussian clusters per class, in 10 of the features."""
    random = np.random.default_rng(0)
    clusters = random.integers(5 * class_count, size=row_count)
    features = random.normal(size=(row_count, FEATURE_COUNT))
    features[:, :10] += random.normal(size=(5 * class_count, 10))[clusters]
    return features, clusters % class_count


def run_river(model, features, labels):
    """Return the time per row and the log loss of predicting and then learning each row."""
    rows, probabilities = [dict(enumerate(row)) for row in features.tolist()], []
    start_time = time.perf_counter()
    for row, label in zip(rows, labels.tolist()):
        probabilities.append(model.predict_proba_one(row).get(label, 0.0))
        model.learn_one(row, label)
    row_time = (time.perf_counter() - start_time) / len(rows)
    return row_time, -np.log(np.maximum(probabilities, 1e-6)).mean()


def compare_with_river(row_count):
    from river import forest

    peers = {"adaptive random forest": (forest.ARFClassifier, 10)}
    peers["Mondrian forest"] = forest.AMFClassifier, 5
    print_comparison_header(
        f"`learn`, time per row: {row_count:,} rows of {FEATURE_COUNT} features"
    )
    losses = {}
    for class_count in (2, 10):
        features, labels = make_stream(row_count, class_count)

        def compute_log_loss(features=features, labels=labels):
            return rg.learn(features, labels, task="classification").log_loss

        workload, own_time = (
            f"{class_count} classes",
            measure_time(compute_log_loss, 1.0) / row_count,
        )
        losses[workload] = [compute_log_loss()]
        for name, (model_class, target_ratio) in peers.items():
            peer_time, loss = run_river(model_class(seed=0), features, labels)
            print_comparison(workload, own_time, name, peer_time, target_ratio)
            losses[workload].append(loss)
    print_header("Log loss on the same rows", "workload", "regretless", *peers)
    for workload, values in losses.items():
        print_row(workload, *(f"{value:.3f}" for value in values))


def measure_large_stream(row_count):
    """Print the time and the peak memory of this process, which includes the input array."""
    features, labels = make_stream(row_count, 2)
    rg.learn(features[:100], labels[:100])
    start_time = time.perf_counter()
    rg.learn(features, labels)
    elapsed = time.perf_counter() - start_time
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak_bytes *= 1 if sys.platform == "darwin" else 1024
    print_row(f"{row_count:,}", format_duration(elapsed), f"{peak_bytes / 1e6:,.0f} MB", "1,000 MB")


def main(row_count=ROW_COUNT, large_row_count=LARGE_ROW_COUNT):
    compare_with_river(row_count)
    print_header(
        f"`learn` on {FEATURE_COUNT} features, in a new process", "rows", "time", "peak", "target"
    )
    sys.stdout.flush()
    code = f"from {__name__} import measure_large_stream as run; run({large_row_count})"
    # A direct child would inherit this process's peak memory.
    launcher = "import subprocess, sys; subprocess.run(sys.argv[1:], check=True)"
    subprocess.run([sys.executable, "-c", launcher, sys.executable, "-c", code], check=True)
