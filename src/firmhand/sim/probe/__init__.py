"""The probe, and the debug port that it talks to."""
