"""The latest edges that are not later than the seed."""

from edgepack._errors import InputError
from edgepack.sampling.methods._method import Method, Request
from edgepack.sampling.methods._uniform import Uniform


class Latest(Method):
    name = "neighbor"
    function = "choose_latest"
    takes_latest = True

    @classmethod
    def serves(cls, request: Request) -> bool:
        return request.temporal == "last"

    def __init__(self, request: Request) -> None:
        if request.replace or request.weighted:
            other = "replace" if request.replace else "weighted"
            raise InputError(f"temporal='last' takes the latest edges, so it cannot have {other}=True")
        super().__init__(request)

    def without_times(self) -> Method:
        """No edge is the latest there, so they are drawn, as in PyG."""
        return Uniform(self.request._replace(temporal="uniform"))
