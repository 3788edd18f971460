"""Changing a microcontroller's flash."""
