"""What operations share for microcontrollers."""
