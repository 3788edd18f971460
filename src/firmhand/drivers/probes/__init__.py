"""Debug probes."""
