"""A table whose rows are spread over several processes. It imports no framework; a Transport carries its bytes."""
