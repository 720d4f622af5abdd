"""Every default, defined once. An argument beats an ``EDGEPACK_*`` variable, which beats the default."""

import numbers
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from edgepack._arguments import choice, flag, integer
from edgepack._errors import InputError
from edgepack._sizes import parse_size

_WORDS = dict.fromkeys(["1", "true", "yes", "on"], True) | dict.fromkeys(["0", "false", "no", "off"], False)


def parse_devices(value: Any, name: str) -> tuple[str, ...]:
    if isinstance(value, str):
        value = value.split(",")
    # str() is how a framework's device object, such as torch.device, names itself.
    devices = tuple(str(item).strip() for item in (value if isinstance(value, list | tuple) else [value]))
    if not devices or not all(re.fullmatch(r"auto|cpu|cuda(:[0-9]+)?", device) for device in devices):
        raise InputError(f"{name} must be 'auto', 'cpu', 'cuda', 'cuda:N' or a list of those, not {value!r}")
    if len(devices) > 1 and len({device.partition(":")[0] for device in devices}) > 1:
        raise InputError(f"{name} must list GPUs only, not {value!r}; for host memory, use spill='host'")
    return devices


def _limit(value: Any, name: str) -> int:
    return integer(parse_size(value, name), name, 1)


def _fraction(value: Any, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 < float(value) <= 1:
        raise InputError(f"{name} must be a number above 0 and at most 1, not {value!r}")
    return float(value)


@dataclass(frozen=True)
class _Setting:
    default: Callable[[], Any]
    check: Callable[[Any, str], Any]
    from_text: Callable[[str], Any] = str


_SETTINGS = {
    "devices": _Setting(lambda: ("auto",), parse_devices),
    "limit": _Setting(lambda: None, _limit),
    "fraction": _Setting(lambda: None, _fraction, float),
    "preallocate": _Setting(lambda: None, flag, lambda text: _WORDS.get(text.lower(), text)),
    "spill": _Setting(lambda: "none", lambda value, name: choice(value, name, ("none", "host"))),
    "placement": _Setting(lambda: "shard", lambda value, name: choice(value, name, ("shard", "replicate"))),
    # A batch's steps are short, so more threads than this mostly wait for each other.
    "threads": _Setting(
        lambda: min(len(os.sched_getaffinity(0)), 16), lambda value, name: integer(value, name, 1, 1024), int
    ),
    "cpu_level": _Setting(lambda: None, lambda value, name: choice(value, name, ("baseline", "avx2", "avx512"))),
}


@dataclass(frozen=True)
class Settings:
    """The settings in force, and in ``sources`` where each came from: "argument", a variable, or "default".

    ``None`` means not set. An unset ``preallocate`` takes memory at once if a limit or fraction is given.
    An unset ``cpu_level`` is the fastest instruction set that the processor has.

    Examples
    --------
    >>> settings = ep.Settings.resolve(limit="1.5G")
    >>> settings.limit, settings.sources["limit"]
    (1610612736, 'argument')
    """

    devices: tuple[str, ...]
    limit: int | None
    fraction: float | None
    preallocate: bool | None
    spill: str
    placement: str
    threads: int
    sources: Mapping[str, str]
    cpu_level: str | None = None

    @classmethod
    def resolve(cls, **arguments: Any) -> "Settings":
        """Combine the arguments that are not None with the environment and the defaults."""
        given = {choice(key, "a setting", tuple(_SETTINGS)): v for key, v in arguments.items() if v is not None}
        # Both state the one budget, so an argument for either overrides the variables of both.
        overridden = {"limit", "fraction"} if given.keys() & {"limit", "fraction"} else set()
        values, sources = {}, {}
        for key, setting in _SETTINGS.items():
            variable = f"EDGEPACK_{key.upper()}"
            text = os.environ.get(variable, "").strip()
            if key in given:
                values[key], sources[key] = setting.check(given[key], key), "argument"
            elif text and key not in overridden:
                try:
                    value = setting.from_text(text)
                except ValueError:
                    value = text  # The check refuses it, in the setting's own words.
                values[key], sources[key] = setting.check(value, variable), variable
            else:
                values[key], sources[key] = setting.default(), "default"
        if values["limit"] is not None and values["fraction"] is not None:
            limit, fraction = ("limit", "fraction") if overridden else (sources["limit"], sources["fraction"])
            raise InputError(f"give {limit} ({values['limit']}) or {fraction} ({values['fraction']}), not both")
        return cls(**values, sources=sources)
