"""One typed value over any memory, and C expressions of such values. No target code is called."""

from firmhand.firmware.values.scope import Scope
from firmhand.firmware.values.syntax import parse
from firmhand.firmware.values.types import Member, Type
from firmhand.firmware.values.value import Value

__all__ = ["Member", "Scope", "Type", "Value", "parse"]
