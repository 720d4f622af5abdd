"""The sampler's draws from PyTorch: its default generator, unless the thread has been given one of its own."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor
from torch_geometric.sampler import NegativeSampling

_generator = ContextVar[Any]("generator", default=None)


@contextmanager
def drawing_from(generator: Any) -> Iterator[None]:
    token = _generator.set(generator)
    try:
        yield
    finally:
        _generator.reset(token)


def draw_seed() -> int:
    return int(torch.randint(2**63 - 1, (), generator=_generator.get(), device="cpu"))


def draw_negatives(negatives: NegativeSampling, count: int, endpoint: str, num_nodes: int) -> Tensor:
    """As ``negatives.sample``, which takes no generator. A subclass that draws in its own way is left to do so."""
    generator = _generator.get()
    if generator is None or type(negatives).sample is not NegativeSampling.sample:
        return negatives.sample(count, endpoint, num_nodes).cpu()
    weights = negatives.src_weight if endpoint == "src" else negatives.dst_weight
    if weights is None:
        return torch.randint(num_nodes, (count,), generator=generator, device="cpu")
    return torch.multinomial(weights.cpu(), count, replacement=True, generator=generator)
