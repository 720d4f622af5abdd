"""What the plain loaders of all frameworks share: epochs, resuming, and a worker that runs one batch ahead."""

import dataclasses
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from types import SimpleNamespace
from typing import Any

import numpy as np

from edgepack._arguments import flag, integer
from edgepack._errors import InputError, system_errors, warn
from edgepack._forks import cached_property
from edgepack.integrations._lockstep import Lockstep
from edgepack.integrations._schedule import Schedule
from edgepack.integrations._seeds import Rows, Seeds
from edgepack.memory.arrays._array import Array
from edgepack.sampling._blocks import LayerBlock, blocks_of
from edgepack.sampling._protocols import AnySampler, TakesWalks
from edgepack.sampling._walker import RandomWalker, check_pairs
from edgepack.table._features import FeatureTable
from edgepack.table._rows import row_schema_of
from edgepack.table._schema import schema_of
from edgepack.table._slots import SlotTable

Fields = dict[str, Any]


class LoadedBatch(SimpleNamespace):
    """A batch of a framework's tensors. ``vars`` gives its fields."""

    __slots__ = ("_revisit",)

    def __init__(self, revisit: bool = False, /, **fields: Any) -> None:
        super().__init__(**fields)
        self._revisit = revisit

    def blocks(self) -> list[LayerBlock]:
        """As ``Batch.blocks``, with views of the tensors."""
        return blocks_of(self, self._revisit, lambda tensor, start, stop: tensor[..., start:stop])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._revisit,), vars(self)


class BaseLoader:
    """Yields an epoch's batches as a framework's tensors, uncopied.

    A batch has the fields of the sampler's result, and also:

    - ``features``: what was gathered, by name;
    - ``reverse_features``, if a table is of a relation that was built with ``reverse=``: by the same name, that
      table's rows for the edges of the reverse relation;
    - ``input_id``: on the host, the places of its seeds in ``seeds``, by type if those are;
    - ``seed_times``, from a temporal sampler: on the host, the times of those seeds, with dates as counts of the
      table's unit;
    - ``batch_size``: the number of its seeds, links or walks;
    - ``is_padding``: true only if the step had no seed left for this rank, which then repeats one, if it has any.

    Like the sampler's batch, it has ``blocks()``. PyTorch's also has ``to(device)``.

    Each ``for`` loop is one epoch, and the next loop is the next epoch.

    If the graph or a feature table is partitioned, all its ranks make the loader and run it together. They may have
    different numbers of seeds: all then take as many steps as the one with the most.

    Parameters
    ----------
    sampler : NeighborSampler, LinkSampler or RandomWalker
        Or an object of your own with the same members, which the manual's page "Loaders" lists.
    seeds : optional
        Keys, or a mask in index order, or None for every node; on a ``TypedGraph``, a mapping of those by node type.
        For links, ``(src, dst)``. Every rank passes the same, whole set.
    batch_size : int, optional
        For each rank. By default the sampler's.
    features : mapping from name to FeatureTable or SlotTable, optional
        Gathered for each batch's nodes or edges.
    seed_times : vector, or mapping from node type to one, optional
        For a temporal sampler.
    pairs : mapping, optional
        For walks, the arguments of ``Walks.pairs``. A batch then has ``pairs``.
    shuffle : bool
        Take the seeds in a new order in each epoch.
    drop_last : bool
        Leave out the last step, unless it has a full batch for every rank.
    random_seed : int
        The same on every rank. A batch is sampled with ``(random_seed, epoch, step, rank)``.
    prefetch : bool
        Prepare the next batch on a thread, and on a GPU on a side stream, while this one is used.
    num_workers : int
        Only 0: there are no worker processes.
    rank, world_size : int, optional
        By default the framework's. With ``rank=0, world_size=1``, this process takes every seed: say so for seeds that
        are this rank's own. Under PyTorch, a loader without these warns if the ranks' seeds differ.
    """

    _batch_class = LoadedBatch

    def __init__(
        self,
        sampler: AnySampler,
        seeds: object = None,
        batch_size: int | None = None,
        *,
        features: Mapping[str, FeatureTable | SlotTable] | None = None,
        seed_times: object = None,
        pairs: Mapping[str, Any] | None = None,
        shuffle: bool = False,
        drop_last: bool = False,
        random_seed: int = 0,
        prefetch: bool = True,
        num_workers: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        tables = features.values() if isinstance(features, Mapping) else ()
        self._lockstep = Lockstep(getattr(sampler, "graph", None), *tables)
        with self._lockstep.call("making a loader"):
            _check_sampler(sampler, num_workers)
            if (rank is None) != (world_size is None):
                raise InputError("give both rank and world_size, or neither")
            if automatic_ranks := rank is None:
                rank, world_size = self._ranks()
            world_size = integer(world_size, "world_size", 1)
            self._rank = integer(rank, "rank", 0, world_size - 1)
            if batch_size is None and (batch_size := getattr(sampler, "batch_size", None)) is None:
                raise InputError("give the loader a batch_size")
            self._sampler, self._prefetch = sampler, flag(prefetch, "prefetch")
            self._gpu = None if sampler.device == "cpu" else int(sampler.device.removeprefix("cuda:"))
            self._takes_walks = isinstance(sampler, TakesWalks)
            self._side = None if self._gpu is None else self._side_stream(self._gpu)
            self._features, self._pairs = _check_features(sampler, features), _check_pairs(sampler, pairs)
            with system_errors("copy the seeds"):
                self._seeds = Seeds(sampler, seeds, seed_times)
            self._schedule = Schedule(
                len(self._seeds),
                integer(batch_size, "batch_size", 1),
                flag(shuffle, "shuffle"),
                flag(drop_last, "drop_last"),
                integer(random_seed, "random_seed"),
                world_size,
            )
            self._steps, self._place = self._lockstep.largest(len(self._schedule)), _Place(0, 0)
            if automatic_ranks and world_size > 1:
                self._compare_with_other_ranks()

    @property
    def epoch(self) -> int:
        """The epoch that was last begun, set or restored."""
        return self._place.epoch

    def __len__(self) -> int:
        """The steps of a whole epoch, which are the same on every rank."""
        return self._steps

    def set_epoch(self, epoch: int) -> None:
        """Make the next loop this epoch. After ``load_state_dict``, its own epoch still goes on from its step."""
        epoch, place = integer(epoch, "epoch", 0), self._place
        self._place = _Place(epoch, place.step if epoch == place.epoch and not place.begun else 0, chosen=True)

    def state_dict(self) -> dict[str, int]:
        """Plain numbers that say which batch comes next. Ranks that were given the same seeds have the same ones."""
        return {"epoch": self._place.epoch, "step": self._place.step, **self._identity}

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        """Make the next loop yield the batches that the saved loader had yet to yield."""
        if not isinstance(state, Mapping):
            raise InputError(f"state must be what state_dict() returned, not {state!r}")
        if missing := [name for name in self.state_dict() if name not in state]:
            raise InputError(f"state has no {missing[0]!r}; it must be what state_dict() returned")
        for name, value in self._identity.items():
            if state[name] != value:
                what = "other seeds or seed_times" if name == "checksum" else f"{name}={state[name]}, not {value}"
                raise InputError(f"the state was saved with {what}. To start an epoch afresh, call set_epoch instead.")
        self._place = _Place(integer(state["epoch"], "epoch", 0), integer(state["step"], "step", 0, len(self)))

    def __iter__(self) -> Iterator[Any]:
        last = self._place
        if last.begun or (0 < last.step == len(self) and not last.chosen):
            last = _Place(last.epoch + 1, 0)
        self._place = _Place(last.epoch, last.step, begun=True)
        return self._run(self._place)

    @cached_property
    def _identity(self) -> dict[str, int]:
        return {**dataclasses.asdict(self._schedule), "checksum": self._seeds.checksum()}

    def _compare_with_other_ranks(self) -> None:
        """Each rank takes its share of one order, so all must have the same seeds, and shuffle them alike."""
        schedule = self._schedule
        seeds, order = str(self._identity["checksum"]), str(schedule.random_seed if schedule.shuffle else None)
        first_seeds, _, first_order = self._first_ranks_value(f"{seeds} {order}").partition(" ")
        if seeds != first_seeds:
            warn(
                f"rank {self._rank} was given other seeds than another rank, but the loader splits them too, so it "
                f"takes only one in {schedule.world_size} of these. Give every rank the whole set, or say that the "
                "seeds are this rank's own with rank=0, world_size=1."
            )
        elif order != first_order:
            warn(
                f"rank {self._rank} shuffles the seeds differently from another rank, so an epoch repeats some and "
                "misses others. Give every rank the same random_seed= and shuffle=; their batches differ all the same."
            )

    def _run(self, place: "_Place") -> Generator[Any, None, None]:
        with self._lockstep.call(f"starting epoch {place.epoch} of a loader"), system_errors("order the seeds"):
            order = self._schedule.order(place.epoch)

        def make(step: int) -> Fields:
            with self._lockstep.call(f"step {step} of a loader"):
                return self._prepare(order, place.epoch, step)

        steps = range(place.step, len(self))
        with closing(self._lockstep.each(make, steps, ahead=self._prefetch)) as prepared:
            for _ in steps:
                yield self._hand_over(next(prepared), place)

    def _prepare(self, order: Rows, epoch: int, step: int) -> Fields:
        """This runs on the worker. Every call waits for the side stream, so the result is ready for any other."""
        rows, is_padding = self._schedule.rows(order, step, self._rank)
        by_type = self._seeds.split(rows)
        fields = self._sample(by_type, (self._schedule.random_seed, epoch, step, self._rank))
        return {"input_id": by_type.get(None, by_type), "batch_size": len(rows), "is_padding": is_padding, **fields}

    def _sample(self, rows: Mapping[str | None, Rows], random_seed: tuple[int, ...]) -> Fields:
        arguments, keywords = self._seeds.arguments(rows)
        how: dict[str, Any] = {"random_seed": random_seed, "stream": self._side}
        sampler: Any = self._sampler
        if not self._takes_walks:
            batch = sampler.sample(*arguments, **keywords, **how)
            return public_fields(batch) | keywords | self._gather(batch)
        walks = sampler.walk(arguments[0], **how)
        if self._pairs is None:
            return public_fields(walks)
        return {**public_fields(walks), "pairs": SimpleNamespace(**public_fields(walks.pairs(**self._pairs, **how)))}

    def _gather(self, batch: Any) -> Fields:
        """The batch's ``features``, and any ``reverse_features``."""
        features: Fields = {}
        of_reverses: Fields = {}
        for name, table in self._features.items():
            stream = self._side if self._sampler.device in table.memory.devices else None
            features[name] = self._rows_of(name, batch, stream=stream)
            rows = row_schema_of(table)
            if rows.edges and (reverse := schema_of(table.graph).reverse_made_from(rows.number)):
                of_reverses[name] = self._rows_of(name, batch.edge_ids[reverse], missing="empty", stream=stream)
        return {"features": features} | ({"reverse_features": of_reverses} if of_reverses else {})

    def _rows_of(self, name: str, wanted: Any, **options: Any) -> Any:
        return self._features[name].gather(wanted, **options)

    def _hand_over(self, fields: Fields, place: "_Place") -> Any:
        """This runs on the caller's thread, so that DLPack names the stream that will read the batch."""
        batch = self._pack(converted(fields, Array | np.ndarray, self._tensor))
        place.step += 1
        return batch

    # What each framework supplies.

    def _ranks(self) -> tuple[int, int]:
        return 0, 1

    def _first_ranks_value(self, value: str) -> str:
        """What the rank that was first to make this loader passed here. It must not wait for any other rank."""
        return value

    def _side_stream(self, gpu: int) -> object:
        """A stream that is never destroyed, and that does not wait for the framework's own."""
        raise NotImplementedError

    def _tensor(self, array: Any) -> Any:
        """Make the framework's tensor from an Array, or from a NumPy array."""
        raise NotImplementedError

    def _pack(self, fields: Fields) -> Any:
        return self._batch_class(getattr(self._sampler, "revisit", False), **fields)


@dataclasses.dataclass
class _Place:
    """Where a loop is in the epochs. Each loop advances its own, so an abandoned loop cannot disturb the loader."""

    epoch: int
    step: int
    begun: bool = False
    chosen: bool = False  # Whether set_epoch chose this epoch.


def public_fields(result: Any) -> Fields:
    return {field.name: getattr(result, field.name) for field in dataclasses.fields(result) if field.name[0] != "_"}


def converted(value: Any, kinds: Any, convert: Callable[[Any], Any]) -> Any:
    """A copy of nested fields, in which whatever is of one of these ``kinds`` has been converted."""
    if isinstance(value, kinds):
        return convert(value)
    if isinstance(value, dict):
        return {key: converted(item, kinds, convert) for key, item in value.items()}
    if isinstance(value, SimpleNamespace):
        return SimpleNamespace(**converted(vars(value), kinds, convert))
    return tuple([converted(item, kinds, convert) for item in value]) if isinstance(value, tuple) else value


def _check_sampler(sampler: object, num_workers: int) -> None:
    if not isinstance(sampler, AnySampler):
        raise InputError(
            f"sampler must be a NeighborSampler, a LinkSampler or a RandomWalker, not {sampler!r}. One of your own "
            "needs graph and device, and then temporal and sample, or start_type and walk."
        )
    if integer(num_workers, "num_workers"):
        raise InputError(
            f"num_workers is {num_workers}, but a worker process cannot use this one's GPU, and the CPU sampler "
            "has threads of its own. Leave it at 0: the next batch is already prepared in the background."
        )


def _check_features(sampler: AnySampler, features: Any) -> dict[str, FeatureTable | SlotTable]:
    if features is None:
        return {}
    if not isinstance(features, Mapping):
        raise InputError(f"features must be a mapping such as {{'x': table}}, not {features!r}")
    for name, table in features.items():
        if isinstance(sampler, TakesWalks):
            raise InputError("features are gathered for batches, not for walks; gather batch.nodes.flatten() yourself")
        if not isinstance(table, FeatureTable | SlotTable):
            raise InputError(f"features[{name!r}] is a {type(table).__name__}; make it ep.FeatureTable(graph, values)")
        if schema_of(table.graph) != schema_of(sampler.graph):
            raise InputError(f"features[{name!r}] belongs to another graph than the sampler's")
    return dict(features)


def _check_pairs(sampler: AnySampler, pairs: Any) -> dict[str, Any] | None:
    if pairs is None:
        return None
    if not isinstance(sampler, TakesWalks):
        raise InputError(f"with pairs, sampler must be a RandomWalker, not {sampler!r}")
    defaults = {"window": None, "shrink": False, "negatives": None, "exclude": None, "keys": False}
    if not isinstance(pairs, Mapping) or not pairs.keys() <= defaults.keys():
        raise InputError(f"pairs must be a mapping with any of {', '.join(defaults)}, not {pairs!r}")
    if isinstance(sampler, RandomWalker):
        check_pairs(sampler, *{**defaults, **pairs}.values())
    return dict(pairs)
