"""Questions about single rows, which go to the rows' owners and get answers of one size."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from edgepack.memory.arrays._array import Array
from edgepack.memory.arrays._call import Call
from edgepack.partition import _messages
from edgepack.partition._channel import Channel
from edgepack.partition._routed import Routed

# Given a call of its own and the requests that have come to this rank, it returns their answers. It may be collective.
Answer = Callable[[Call, Array], Array]


class Sizes(NamedTuple):
    """In bytes. A request starts with the number of its row."""

    request: int
    answer: int
    row: int = 4


def ask_owners(
    channel: Channel, call: Call, requests: Array, firsts: Sequence[int], sizes: Sizes, answer: Answer
) -> tuple[Array, Routed]:
    """Returns the answers, in the order in which the requests were sent, and that order.

    ``firsts`` has each rank's first row, and then the end of the last. A request for a row beyond that is not sent.
    """
    kinds = [(len(requests) // sizes.request, firsts)]
    outbox, routed = call.nested(_messages.route, requests, sizes.request, sizes.row, kinds)
    inbox, counts = channel.exchange(call, outbox, routed.counts[:, 0] * sizes.request, routed.counts)
    del outbox
    outbox = call.nested(answer, inbox)
    del inbox
    return channel.exchange(call, outbox, counts[:, 0] * sizes.answer, counts[:, :0]).inbox, routed


def ask_in_order(
    channel: Channel, call: Call, requests: Array, firsts: Sequence[int], sizes: Sizes, answer: Answer
) -> Array:
    """The same, with an answer in the place of each request. One that was not sent gets zeros."""
    answers, routed = ask_owners(channel, call, requests, firsts, sizes, answer)
    return call.nested(_messages.in_order, answers, sizes.answer, routed)
