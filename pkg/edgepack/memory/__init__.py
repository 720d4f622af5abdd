"""Reservations, their allocator, and the arrays that go in and out. Private; see ``edgepack``."""
