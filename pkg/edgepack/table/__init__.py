"""Graph tables and their builder. Private; see ``edgepack``."""
