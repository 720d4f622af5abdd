"""Other people's file formats. Private; see ``edgepack``."""
