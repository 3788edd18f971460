"""Every operation, by subject. Each module registers its own as it is imported.

A module is imported when one of its operations is first called, since all of them together take as
long to import as the rest of the daemon.
"""

import importlib
import json
import pkgutil
import threading
from pathlib import Path

from firmhand.ops.registry import OPERATIONS, Operation

MODULES_FILE = Path(__file__).with_name("modules.json")  # of each operation: ./dev generate
_MODULES: dict[str, str] = json.loads(MODULES_FILE.read_bytes())
_importing = threading.RLock()  # an operation is registered before its module is complete


def operation_named(name: str) -> Operation | None:
    with _importing:
        if name not in OPERATIONS and name in _MODULES:
            importlib.import_module(_MODULES[name])
        return OPERATIONS.get(name) or every_operation().get(name)


def every_operation() -> dict[str, Operation]:
    with _importing:
        for module in pkgutil.iter_modules(__path__):
            importlib.import_module(f"{__name__}.{module.name}")
    return OPERATIONS
