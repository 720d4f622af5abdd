"""Samplers and their batches. Private; see ``edgepack``."""
