"""A table's pages: where they lie, how they spill to the host, and how they are exported and attached."""
