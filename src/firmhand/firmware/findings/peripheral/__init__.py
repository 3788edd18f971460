"""Findings about peripherals."""
