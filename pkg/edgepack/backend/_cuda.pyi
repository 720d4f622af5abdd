from typing import NamedTuple

from edgepack._errors import DeviceError
from edgepack.backend._base import Backend

OLDEST_DRIVER: int

class NoGpuError(DeviceError): ...

class Card(NamedTuple):
    name: str
    model: str
    uuid: str
    total: int

def driver_version() -> int: ...
def cards() -> list[Card]: ...
def current_ordinal() -> int: ...

class CudaBackend(Backend):
    def __init__(self, ordinal: int) -> None: ...
