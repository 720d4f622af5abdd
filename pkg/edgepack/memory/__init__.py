"""Reservations, and all that is kept in them. Private; see ``edgepack``.

Each of these imports only from those after it: ``storage``, ``_reservation``, ``budget``, ``arrays``, ``allocator``.
``sharing`` serves ``storage`` alone. ``Report`` and ``TableHandle`` stay here, since pickles name their modules.
"""
