"""One module for each framework. Only that module imports it, and the names in its ``__all__`` are public."""
