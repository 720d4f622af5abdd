"""Address ranges, the pages mapped into them, and a heap over those pages. It knows of no limit."""
