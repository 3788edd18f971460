"""Serves one bench to every client of a project."""
