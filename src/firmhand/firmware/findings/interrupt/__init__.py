"""Findings about interrupts."""
