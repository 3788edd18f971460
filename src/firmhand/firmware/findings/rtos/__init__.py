"""Findings about an RTOS's tasks."""
