"""Call stacks: by .debug_frame, .ARM.exidx or the instructions, and last by searching the stack."""

from firmhand.firmware.unwind.frames import Call, Frame, Unwound
from firmhand.firmware.unwind.report import Backtrace, FrameSummary, backtrace
from firmhand.firmware.unwind.walk import unwind

__all__ = ["Backtrace", "Call", "Frame", "FrameSummary", "Unwound", "backtrace", "unwind"]
