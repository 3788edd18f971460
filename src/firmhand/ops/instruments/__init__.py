"""What operations share for instruments."""
