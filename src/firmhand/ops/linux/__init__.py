"""What operations share for Linux boards."""
