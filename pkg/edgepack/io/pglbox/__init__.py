"""The files of PGLBox, the graph engine that Paddle once had. Private."""
