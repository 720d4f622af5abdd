"""Passing the file descriptors of a table's pages to other processes."""
