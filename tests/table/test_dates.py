"""Dates from pandas, Arrow and datetime are the same instants, in UTC, wherever times are taken."""

import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import edgepack as ep

# The clocks in Berlin went back at 01:00 UTC, so by those the second comes before the first.
UTC = np.array(["2024-10-27T00:45", "2024-10-27T01:15", "2024-10-28T00:00"], "datetime64[s]")
BERLIN = pd.Series(UTC).dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin")
ARROW = pa.array(UTC).cast(pa.timestamp("ms", "Asia/Tokyo"))
PYTHON = [date.replace(tzinfo=datetime.UTC) for date in UTC.tolist()]
FORMS = {
    "series": BERLIN,
    "series with labels": BERLIN.set_axis([7, 8, 9]),
    "naive series": pd.Series(UTC),
    "index": pd.DatetimeIndex(BERLIN),
    "extension array": BERLIN.array,
    "series of arrow": pd.Series(ARROW, dtype=pd.ArrowDtype(ARROW.type)),
    "categories": BERLIN.astype("category"),
    "objects": BERLIN.to_numpy(object),
    "timestamps": BERLIN.tolist(),
    "naive timestamps": [pd.Timestamp(date) for date in UTC],
    "arrow": ARROW,
    "arrow chunks": pa.chunked_array([ARROW[:1], ARROW[1:]]),
    "datetimes": [date.astimezone(ZoneInfo("Europe/Berlin")) for date in PYTHON],
    "several zones": (PYTHON[0].astimezone(ZoneInfo("America/St_Johns")), BERLIN[1], PYTHON[2]),
    "several types": [UTC[0], UTC[1].item(), datetime.date(2024, 10, 28)],
    "list of datetime64": list(UTC),
}
each_form = pytest.mark.parametrize("dates", FORMS.values(), ids=FORMS)


def star(times, memory=None):
    return ep.GraphTable.from_edges([0] * len(times), range(1, len(times) + 1), times=times, memory=memory)


def edges_until(graph, seed_times):
    """How many edges of node 0 each seed sees."""
    count = len(seed_times)
    batch = ep.NeighborSampler(graph, [-1], temporal="uniform").sample([0] * count, seed_times=seed_times)
    return np.bincount(batch.center.numpy(), minlength=count).tolist()


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    monkeypatch.setenv("EDGEPACK_DEVICES", "cpu")


@each_form
def test_as_the_times_of_edges(dates):
    with ep.GraphBuilder() as builder:
        builder.add([0, 0, 0], [1, 2, 3], times=dates)
        built = builder.build()
    typed = ep.TypedGraph.from_edges({("a", "to", "a"): ([0, 0, 0], [1, 2, 3])}, times={"to": dates})
    probes = np.stack([UTC - np.timedelta64(1, "ns"), UTC], axis=1).ravel()
    assert edges_until(star(dates), probes) == edges_until(built, probes) == [0, 1, 1, 2, 2, 3]
    batch = ep.NeighborSampler(typed, [-1], temporal="uniform").sample({"a": [0] * 6}, seed_times={"a": probes})
    assert batch.center["a", "to", "a"].tolist() == [1, 2, 3, 3, 4, 4, 5, 5, 5]


@each_form
def test_as_the_times_of_seeds_and_links(dates, memory):
    graph = star(np.concatenate([UTC, UTC + 1]), memory)
    assert edges_until(graph, dates) == [1, 3, 5]
    links = ep.LinkSampler(graph, [-1], temporal="uniform").sample([0, 0, 0], [1, 1, 1], seed_times=dates)
    assert links.edges_per_hop == [1 + 3 + 5]


@pytest.mark.parametrize("dtype", ["datetime64[us]", "datetime64[D]", "int64", "float64"])
def test_a_table_tells_the_type_of_its_times(dtype):
    times, edge, kinds = np.array([5]).astype(dtype), ([0], [1]), [("a", "timed", "a"), ("a", "plain", "a")]
    assert ep.GraphTable.from_edges(*edge, times=times).time_dtype == dtype
    assert ep.GraphTable.from_edges(*edge, node_times=([1], times)).time_dtype == dtype
    assert ep.GraphTable.from_edges(*edge).time_dtype is None
    typed = ep.TypedGraph.from_edges(dict.fromkeys(kinds, edge), times={"timed": times})
    assert typed.time_dtype == {kinds[0]: dtype, kinds[1]: None}


def test_nanoseconds_and_days_are_kept():
    first = pd.Timestamp("2024-01-01 00:00:00.000000001", tz="Asia/Tokyo")
    stamps = [first, first + pd.Timedelta(1, "ns")]
    assert edges_until(star(stamps), stamps) == edges_until(star(pd.Series(stamps)), stamps) == [1, 2]
    days = [datetime.date(1, 1, 1), datetime.date(9999, 12, 31)]
    assert edges_until(star(days), pa.array(days)) == edges_until(star(pa.array(days)), days) == [1, 2]


@pytest.mark.parametrize(
    ("dates", "message"),
    [
        ([BERLIN[0], pd.NaT], r"times\[1\] is NaT"),
        ([pd.NaT, pd.NaT], r"times\[0\] is NaT"),
        (BERLIN.shift()[:2], r"times\[0\] is NaT"),
        (pa.array([PYTHON[0], None]), r"times\[1\] is NaT"),
        ([BERLIN[0], 5], r"times\[1\] is 5, but (seed_)?times\[0\] is a date"),
        ([UTC[0], BERLIN[0]], r"times\[1\] has a time zone and (seed_)?times\[0\] has none"),
        ([datetime.date(9999, 1, 1), pd.Timestamp(1)], "no one type holds them all exactly"),
        ([np.datetime64("9999-01-01"), np.datetime64(1, "ns")], "no one type holds them all exactly"),
    ],
)
def test_what_is_no_instant_is_refused(dates, message):
    with pytest.raises(ep.InputError, match=message):
        star(dates)
    with pytest.raises(ep.InputError, match=message):
        edges_until(star(UTC), dates)
