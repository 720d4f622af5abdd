import dataclasses

import numpy as np
import pytest

import edgepack as ep


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        ("8GiB", 8 * 2**30),
        ("8 GB", 8 * 10**9),
        ("512m", 512 * 2**20),
        ("1.5G", 3 * 2**29),
        (" 2 gib ", 2**31),
        ("16Gi", 2**34),
        ("1.1kB", 1100),
        (".5TiB", 2**39),
        ("4096", 4096),
        ("4096 bytes", 4096),
        (np.int64(77), 77),
    ],
)
def test_sizes_as_people_type_them(size, expected):
    assert ep.Settings.resolve(limit=size).limit == expected


@pytest.mark.parametrize(
    "size", ["", "GiB", "8 gigs", "1,5G", "-1G", "0.5", "1e9", 0.5, 8e9, -1, 0, True, [8], np.array(1.5), np.array([8])]
)
def test_other_sizes_are_refused(size):
    with pytest.raises(ep.InputError, match=r"^limit must be") as caught:
        ep.Reservation("cpu", limit=size)
    assert repr(size) in str(caught.value)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *[({"fraction": f}, f"fraction must be .* not {f!r}") for f in (0, -0.1, 1.01, float("nan"), "half", True)],
        ({"limit": 100, "fraction": 0.5}, r"give limit \(100\) or fraction \(0.5\), not both"),
        ({"preallocate": 1}, "preallocate must be True or False"),
        ({"spill": "disk"}, "spill must be one of 'none', 'host', not 'disk'"),
        *[({"devices": d}, "devices must be 'auto', 'cpu'") for d in ("gpu", "cuda:-1", "cuda:", [], 0)],
        ({"devices": ["cpu", "cuda:0"]}, "GPUs only"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(ep.InputError, match=message):
        ep.Reservation(**arguments)


@pytest.mark.parametrize(
    ("name", "text", "from_variable", "argument", "default"),
    [
        ("devices", "cuda:0, cuda:1", ("cuda:0", "cuda:1"), ("cpu",), ("auto",)),
        ("limit", "1k", 1024, 5, None),
        ("fraction", "0.25", 0.25, 0.5, None),
        ("preallocate", "Yes", True, False, None),
        ("spill", "host", "host", "none", "none"),
        ("placement", "replicate", "replicate", "shard", "shard"),
    ],
)
def test_an_argument_beats_a_variable_which_beats_the_default(
    monkeypatch, name, text, from_variable, argument, default
):
    def found(**arguments):
        settings = ep.Settings.resolve(**arguments)
        return getattr(settings, name), settings.sources[name]

    variable = f"EDGEPACK_{name.upper()}"
    monkeypatch.setenv(variable, "")
    assert found() == (default, "default")
    monkeypatch.setenv(variable, text)
    assert found() == found(**{name: None}) == (from_variable, variable)
    assert found(**{name: argument}) == (argument, "argument")


@pytest.mark.parametrize("name", [field.name for field in dataclasses.fields(ep.Settings) if field.name != "sources"])
@pytest.mark.parametrize("text", ["plenty", "-1"])
def test_a_bad_variable_is_named(monkeypatch, name, text):
    monkeypatch.setenv(f"EDGEPACK_{name.upper()}", text)
    with pytest.raises(ep.InputError, match=f"^EDGEPACK_{name.upper()} must be .*{text}"):
        ep.Reservation()


def test_limit_and_fraction_are_one_setting(monkeypatch):
    monkeypatch.setenv("EDGEPACK_FRACTION", "0.5")
    assert ep.Reservation("cpu", limit=8192).limit == 8192
    monkeypatch.setenv("EDGEPACK_LIMIT", "1G")
    with pytest.raises(ep.InputError, match=r"EDGEPACK_LIMIT .* or EDGEPACK_FRACTION"):
        ep.Reservation("cpu")


def test_a_private_reservation_obeys_the_variables_but_stays_on_demand(monkeypatch):
    monkeypatch.setenv("EDGEPACK_DEVICES", "cpu")
    monkeypatch.setenv("EDGEPACK_LIMIT", "64MiB")
    memory = ep.GraphTable.from_edges([1], [2]).memory
    assert (memory.devices, memory.limit) == (("cpu",), 2**26)
    assert memory.reserved < 2**20


@pytest.mark.parametrize("arguments", [{}, {"limit": "8MiB"}, {"fraction": 0.01}], ids=str)
def test_every_default_is_the_same_on_one_device_and_on_several(gpus, arguments):
    one, several = ep.Reservation(gpus(1), **arguments), ep.Reservation(gpus(4), **arguments)
    assert dataclasses.replace(several.settings, devices=one.settings.devices) == one.settings
    assert {(d.limit, d.reserved) for d in several.report().devices} == {(one.limit, one.reserved)}
    assert several.limit == 4 * one.limit
