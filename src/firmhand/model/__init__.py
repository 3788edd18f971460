"""Errors, effects, events and the small protocols. Imports only the standard library."""
