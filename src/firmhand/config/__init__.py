"""Project and user files, as typed values."""
