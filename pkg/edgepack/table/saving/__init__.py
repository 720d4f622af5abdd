"""A table's file: writing it, and reading and checking it. docs/format.md specifies it."""
