"""The saved keys of each type change only deliberately.

After a deliberate change, regenerate the snapshot: `python tests/state/test_registry.py`.
A change to a released type also needs a new version and a migration.
"""

import re
import subprocess
import sys
from pathlib import Path

import regretless
from regretless.state.fields import Derived
from regretless.state.registry import get_all_schemas, get_fields

SNAPSHOT_PATH = Path(__file__).with_name("registry_snapshot.txt")


def describe_registry():
    """Return a line for each type, with its version and its saved keys."""
    lines = []
    for type_id, schema in get_all_schemas().items():
        fields = get_fields(schema.cls).items()
        keys = sorted(key for key, (field, _) in fields if not isinstance(field, Derived))
        lines.append(" ".join([type_id, f"v{schema.version}", *keys]))
    return lines


def test_registry_matches_snapshot():
    assert describe_registry() == SNAPSHOT_PATH.read_text().splitlines()


def test_loading_searches_every_module_that_registers_a_type():
    paths = Path(regretless.__file__).parent.rglob("*.py")
    sources = "".join(path.read_text("utf-8") for path in paths)
    declared = set(re.findall(r'^@register(?:_config)?\(\s*"([\w.]+)"', sources, re.M))
    code = "from regretless.state.registry import get_all_schemas; print(*get_all_schemas())"
    found = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert declared == set(found)


if __name__ == "__main__":
    SNAPSHOT_PATH.write_text("\n".join(describe_registry()) + "\n")
