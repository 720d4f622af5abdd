"""The ``edgepack`` command. Private."""
