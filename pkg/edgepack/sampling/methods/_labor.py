"""Layer-neighbour sampling, in which a hop's centres prefer the same neighbours."""

from edgepack._errors import InputError
from edgepack.sampling.methods._method import Method, Request


class Labor(Method):
    name = "labor"
    function = "choose_labor"

    def __init__(self, request: Request) -> None:
        for argument, reason in {
            "replace": "keeps different edges",
            "weighted": "gives every edge the same chance",
            "temporal": "shares neighbours among all seeds, whatever their times",
            "disjoint": "shares neighbours among all seeds",
        }.items():
            if value := getattr(request, argument):
                raise InputError(f"method='labor' {reason}, so it cannot have {argument}={value!r}")
        super().__init__(request)

    def arguments(self, fanout: int, max_degree: int) -> tuple[int, ...]:
        return (max_degree,)
