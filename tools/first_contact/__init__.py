"""A first run on a real GPU, short enough to ask of a stranger, and what is made of its report."""
