"""Every operation, by subject. Importing a module registers its operations."""

from firmhand.ops.operations import (
    checks,
    console,
    diagnosis,
    flash,
    links,
    memory,
    overview,
    registers,
    run,
    setup,
    stack,
    verify,
    write,
)

__all__ = [
    "checks",
    "console",
    "diagnosis",
    "flash",
    "links",
    "memory",
    "overview",
    "registers",
    "run",
    "setup",
    "stack",
    "verify",
    "write",
]
