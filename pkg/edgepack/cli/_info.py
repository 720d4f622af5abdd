"""Print each setting with where it came from, and the devices."""

import argparse
from dataclasses import asdict
from typing import Any

from edgepack._errors import DeviceError
from edgepack._settings import Settings
from edgepack._sizes import format_size
from edgepack._version import __version__
from edgepack.backend._devices import open_device, visible_gpus
from edgepack.cli._options import memory_arguments


def add_options(parser: argparse.ArgumentParser) -> None:
    """It takes the memory options alone, to show what they would do."""


def run(arguments: argparse.Namespace) -> dict[str, Any]:
    settings = Settings.resolve(**memory_arguments(arguments), placement=arguments.placement)
    cpu = open_device("cpu", settings.threads)
    devices = [{"name": cpu.name, "model": cpu.model, "uuid": None, "total": cpu.memory_info()[1]}]
    try:
        cards, absence = visible_gpus()
    except DeviceError as error:
        cards, absence = [], str(error)
    values = asdict(settings)
    return {
        "version": __version__,
        "settings": {name: {"value": values[name], "source": source} for name, source in settings.sources.items()},
        "devices": devices + [card._asdict() for card in cards],
        "no_gpu": None if cards else absence,
    }


def describe(result: dict[str, Any]) -> str:
    lines = [f"edgepack {result['version']}", ""]
    for name, setting in result["settings"].items():
        value = setting["value"]
        if value is None:
            value = "not set"
        elif name in ("devices", "limit"):
            value = ",".join(value) if name == "devices" else format_size(value)
        lines.append(f"{name:<12} {value!s:<14} {setting['source']}")
    lines.append("")
    for device in result["devices"]:
        lines.append(f"{device['name']:<12} {format_size(device['total']):<14} {device['model']}")
    if result["no_gpu"]:
        lines.append(f"No usable GPU: {result['no_gpu']}")
    return "\n".join(lines)
