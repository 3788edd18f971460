"""A microcontroller behind a probe."""
