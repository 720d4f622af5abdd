from typing import final

from edgepack.table._format import Header

@final
class GraphView:
    def __init__(self, header: Header, address: int) -> None: ...
