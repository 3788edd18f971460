"""The daemon imports an operation's module when it is first called."""

import subprocess
import sys

# A fork for each module, since imports that form a circle work only in some orders.
EACH_AS_THE_FIRST = """
import json, os, sys
import firmhand.daemon.server
from firmhand.ops.operations import MODULES_FILE, operation_named
from firmhand.ops.registry import OPERATIONS

assert not OPERATIONS, f"loaded at the start: {list(OPERATIONS)}"
modules = json.loads(MODULES_FILE.read_bytes())
for name in {module: name for name, module in modules.items()}.values():
    if not os.fork():
        assert operation_named(name).arguments and len(OPERATIONS) < len(modules), name
        os._exit(0)
    assert os.wait()[1] == 0, name
"""


def test_none_is_loaded_at_the_start_and_any_can_be_the_first():
    run = subprocess.run([sys.executable, "-c", EACH_AS_THE_FIRST], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
