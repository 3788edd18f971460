"""What this computer has of the things that a bench needs."""

from firmhand.drivers.instruments.sigrok.program import find_sigrok
from firmhand.drivers.probes.usb_access import ClosedProbe, find_closed_probes

__all__ = ["ClosedProbe", "find_closed_probes", "find_sigrok"]
