"""How much of a device a reservation may take, and how it makes room within that limit."""
