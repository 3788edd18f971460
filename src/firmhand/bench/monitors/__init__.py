"""Live sources that are read through a board's probe, without halting it."""
