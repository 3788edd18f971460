"""One timeline for everything that happens on a bench."""
