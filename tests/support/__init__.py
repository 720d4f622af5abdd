"""Oracles and a small GPU framework that share no code with edgepack."""
