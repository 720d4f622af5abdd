from edgepack.backend._base import Backend

class CpuBackend(Backend):
    def __init__(self, threads: int) -> None: ...
