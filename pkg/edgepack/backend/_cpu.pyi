from edgepack.backend._base import Backend

LEVELS: tuple[str, ...]  # The levels of the instruction set that this processor can run, lowest first.
BEST_LEVEL: str

class CpuBackend(Backend):
    def __init__(self, threads: int, level: str = ...) -> None: ...
