"""Builds a graph's image on the host, a piece at a time. docs/architecture.md follows an edge through it."""
