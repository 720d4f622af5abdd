"""Describe a saved table or a file of edges; or with no file, the settings and the devices."""

import argparse
from dataclasses import asdict
from typing import Any

from edgepack._errors import DeviceError
from edgepack._settings import Settings
from edgepack._sizes import format_size
from edgepack._version import __version__
from edgepack.backend._devices import open_device, visible_gpus
from edgepack.cli import _contents
from edgepack.cli._input import add_file_options, read_graph
from edgepack.cli._options import host_memory, memory_arguments
from edgepack.table.saving._container import is_saved_table


def add_options(parser: argparse.ArgumentParser) -> None:
    """With no file, the memory options show what they would do. A file is described on the host, whatever they say."""
    add_file_options(parser, optional=True)


def run(arguments: argparse.Namespace) -> dict[str, Any]:
    if arguments.file is None:
        return _machine(arguments)
    if is_saved_table(arguments.file):
        return {"file": arguments.file, "dialect": None} | _contents.saved_facts(arguments.file)
    with host_memory() as memory:
        graph, dialects = read_graph(arguments, memory)
        return {"file": arguments.file} | _contents.dialect_facts(*dialects) | _contents.graph_facts(graph)


def describe(result: dict[str, Any]) -> str:
    return _contents.describe(result) if "file" in result else _describe_machine(result)


def _machine(arguments: argparse.Namespace) -> dict[str, Any]:
    settings = Settings.resolve(**memory_arguments(arguments), placement=arguments.placement)
    cpu = open_device("cpu", settings.threads, settings.cpu_level)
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


def _describe_machine(result: dict[str, Any]) -> str:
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
