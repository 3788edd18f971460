"""Thumb instructions, and what running them does to the stack and the registers."""
