"""The ways of choosing a node's edges. Each is a class here, and a function in cuda/sampling/methods/."""

from edgepack._arguments import choice
from edgepack._errors import InputError
from edgepack.sampling.methods._labor import Labor
from edgepack.sampling.methods._latest import Latest
from edgepack.sampling.methods._method import Method, Request
from edgepack.sampling.methods._uniform import Uniform
from edgepack.sampling.methods._weighted import Weighted

# Of those that have the requested name, the first that serves the request is used.
METHODS: list[type[Method]] = [Latest, Weighted, Uniform, Labor]


def method_for(request: Request) -> Method:
    choice(request.method, "method", tuple(dict.fromkeys(method.name for method in METHODS)))
    for method in METHODS:
        if method.name == request.method and method.serves(request):
            return method(request)
    raise InputError(f"method={request.method!r} cannot be combined with the other arguments: {request}")
