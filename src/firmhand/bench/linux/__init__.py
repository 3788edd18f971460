"""A board that runs Linux: its state as its console shows it, and commands typed there."""
