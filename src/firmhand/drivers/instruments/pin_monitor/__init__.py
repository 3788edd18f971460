"""An Arduino that reports the edges on its pins."""
