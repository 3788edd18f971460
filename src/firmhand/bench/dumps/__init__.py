"""Saved stops."""
