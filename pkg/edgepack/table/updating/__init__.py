"""Makes a new table from an old one and changes to it."""
