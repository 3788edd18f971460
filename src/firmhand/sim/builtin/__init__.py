"""The built-in Cortex-M3: Unicorn executes instructions, and the rest of the core is here."""
