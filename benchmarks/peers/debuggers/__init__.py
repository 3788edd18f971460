"""The calls that a competent user of each debugger would make, and what their text then claims.

Each has `attached(sim, elf)`, which yields an object with the same questions as methods.
"""
