"""The debug components of a Cortex-M, the same in front of every CPU."""
