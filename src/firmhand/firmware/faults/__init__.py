"""Crashes: whether there is one, what caused it, and which line is to blame."""

from firmhand.firmware.faults.explain import explain_fault
from firmhand.firmware.faults.report import FaultReport
from firmhand.firmware.faults.running import look_for_crash

__all__ = ["FaultReport", "explain_fault", "look_for_crash"]
