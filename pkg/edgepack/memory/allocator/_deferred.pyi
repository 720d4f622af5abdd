from typing import final

from edgepack.backend._base import Backend

@final
class DeferredFree: ...

@final
class FreeQueue:
    def __init__(self, backend: Backend) -> None: ...
    def batch_is_full(self) -> bool:
        """Whether so much is waiting for an idle device that a synchronisation is worth its price."""
