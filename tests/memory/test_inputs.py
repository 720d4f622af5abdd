"""Every kind of vector that a caller may hold."""

import sys

import numpy as np
import pytest

import edgepack as ep
from support import gpu, torch_model

TYPES = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
VIEWS = [lambda a: a, lambda a: a[::-1], lambda a: a[1::2], lambda a: a.reshape(2, 3)[:, 1], lambda a: a[:0]]
KEYS = [3, 5, 8, 100, 127, -1, 2**8 - 1, 2**16 - 1, 2**32 - 1]


class OnlyDlpack:
    def __init__(self, array):
        self.array, self.__dlpack_device__ = array, array.__dlpack_device__

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


@pytest.fixture
def graph(memory):
    return ep.GraphTable.from_edges([], [], nodes=KEYS, memory=memory)


def ranks(values):
    ordered = sorted(key % 2**64 for key in KEYS)
    return [ordered.index(value % 2**64) for value in values.tolist()]


@pytest.mark.parametrize("dtype", TYPES)
def test_any_integer_type_and_stride_on_the_host_or_a_gpu(graph, dtype):
    values = np.array([100, 3, -1, 127, 5, 8]).astype(dtype)
    for view in VIEWS:
        expected = ranks(view(values))
        assert graph.index(view(values)).tolist() == expected
        assert graph.index(OnlyDlpack(view(values))).tolist() == expected
        with gpu.Tensor(values, view) as tensor:
            assert graph.index(tensor).tolist() == expected


def test_odd_but_valid_host_vectors(graph):
    values = np.array([100, 3, -1])
    misaligned = np.frombuffer(b"\0" + values.tobytes(), np.int64, offset=1)
    odd = [values.astype(">i8"), misaligned, values.astype(object), tuple(values), [np.uint64(100), 3, np.int8(-1)]]
    for vector in odd:
        assert graph.index(vector).tolist() == ranks(values)
    assert graph.index(np.broadcast_to(5, 3)).tolist() == [1, 1, 1]
    assert graph.index(np.array([])).tolist() == []


def test_a_misaligned_gpu_vector_is_read_safely(graph):
    raw = np.frombuffer(b"\0" + np.array([8, 3]).tobytes(), np.uint8)
    with gpu.Tensor(raw, lambda array: array[1:].view(np.int64)) as tensor:
        assert graph.index(tensor).tolist() == [2, 0]


def test_keys_never_pass_through_a_float(memory):
    graph = ep.GraphTable.from_edges([2**63 + 1], [2**53 + 1], nodes=[-1], memory=memory)
    assert graph.contains([-1, 2**63 + 1, 2**63, 2**53 + 1, 2**53]).tolist() == [True, True, False, True, False]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([3, 5.0], r"keys\[1\] must be an integer, not 5.0"),
        (["3"], r"keys\[0\] must be an integer, not '3'; if the graph has names, graph.names.encode"),
        ([3, None], r"keys\[1\] must be an integer, not None"),
        ([True, False], r"keys\[0\] must be an integer, not True"),
        (np.array([True]), "integers, not bool"),
        ([2**64], f"at most {2**64 - 1}, not {2**64}"),
        ([-(2**63) - 1], "at least"),
        ([[3, 5]], r"one-dimensional array of integers, not shape \(1, 2\)"),
        ([[3], [5, 8]], "one-dimensional"),
        (3, "not a single int"),
        (None, "not a single NoneType"),
        (np.ma.array([3, 5], mask=[False, True]), r"keys\[1\] is masked"),
    ],
)
def test_bad_host_vectors_are_refused(graph, values, message):
    with pytest.raises(ep.InputError, match=message):
        graph.index(values)


@pytest.mark.parametrize(
    ("values", "error", "message"),
    [
        ([3.0], ep.InputError, "integers, not float64"),
        ([[3, 5]], ep.InputError, r"not shape \(1, 2\)"),
        (np.array([3, -4], np.int16), ep.UnknownKeyError, r"keys\[1\] is -4,"),
    ],
)
def test_bad_gpu_vectors_are_refused(graph, values, error, message):
    with gpu.Tensor(values) as tensor, pytest.raises(error, match=message):
        graph.index(tensor)
    assert graph.memory.used == graph.nbytes


def test_a_pytorch_tensor_is_read_from_a_gpu_that_is_not_pytorchs_current_one(stand_in, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", torch_model)
    with torch_model.Tensor([1, 2], ordinal=1) as keys:
        assert ep.GraphTable.from_edges(keys, keys).degree(keys).tolist() == [1, 1]
    assert torch_model.current_device() == 0


def test_a_table_follows_its_inputs_gpu_and_reads_from_any_other(gpus):
    last = gpus(2)[1]
    ordinal = int(last.partition(":")[2])
    with gpu.Tensor([1, 1], ordinal=ordinal) as src, gpu.Tensor([2, 3], ordinal=0) as dst:
        graph = ep.GraphTable.from_edges(src, dst)
        assert graph.memory.devices == (last,)
        assert graph.has_edges(src, dst).tolist() == [True, True]
