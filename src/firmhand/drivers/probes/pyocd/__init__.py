"""The pyOCD back end, and what it knows of chips."""
