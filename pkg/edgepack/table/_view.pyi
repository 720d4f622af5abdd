from edgepack.table._format import Header

class GraphView:
    def __init__(self, header: Header, address: int) -> None: ...
