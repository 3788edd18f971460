"""What a stopped Cortex-M means: symbols, frames and faults. Imports `model` and `formats`."""
