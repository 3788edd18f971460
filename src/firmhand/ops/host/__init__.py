"""What `doctor` knows of this computer."""
