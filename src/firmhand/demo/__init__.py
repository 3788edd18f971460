"""The demo, with its firmware."""
