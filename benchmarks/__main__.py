"""Print benchmarks as Markdown tables. Compare only times from the same run.

Usage: python -m benchmarks [PART...]
"""

import importlib
import os
import platform
import sys
import warnings
from pathlib import Path

# A part is a module of this package that defines `main`.
PARTS = sorted(
    path.stem
    for path in Path(__file__).parent.glob("[a-z]*.py")
    if "\ndef main(" in path.read_text()
)

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"There is no part {unknown.pop()!r}. Choose from {', '.join(PARTS)}.")
    warnings.simplefilter("ignore")  # The peer libraries emit many warnings.
    print(f"Python {platform.python_version()} on {os.cpu_count()} {platform.machine()} cores")
    for part in sys.argv[1:] or PARTS:
        importlib.import_module(f"benchmarks.{part}").main()
