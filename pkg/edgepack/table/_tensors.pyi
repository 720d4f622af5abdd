from typing import Any

from numpy.typing import NDArray

def host_values(values: object, name: str, stream: object) -> tuple[NDArray[Any], bool]: ...
