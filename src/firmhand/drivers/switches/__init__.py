"""Relays, HTTP power switches and commands, each as a `Switch`."""
