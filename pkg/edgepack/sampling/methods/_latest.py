"""The latest edges that are not later than the seed."""

from edgepack._errors import InputError
from edgepack.sampling.methods._method import Method, Request


class Latest(Method):
    name = "neighbor"
    function = "choose_latest"
    takes_latest = True

    @classmethod
    def serves(cls, request: Request) -> bool:
        return request.temporal == "last"

    def __init__(self, request: Request) -> None:
        if request.replace or request.weighted:
            raise InputError(
                "temporal='last' takes the latest edges, so it cannot be weighted or draw with replacement"
            )
        super().__init__(request)
