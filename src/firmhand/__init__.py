"""Hands and eyes on embedded hardware, for coding agents and people."""

__version__ = "0.1.0"
