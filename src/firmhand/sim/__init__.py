"""Simulated hardware: a virtual CMSIS-DAP probe, and the boards behind it."""
