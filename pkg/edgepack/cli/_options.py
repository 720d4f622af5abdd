"""What the commands have in common."""

import argparse
from typing import Any

from edgepack._sizes import format_size
from edgepack.backend._devices import open_device
from edgepack.cli._contents import csr_sections
from edgepack.cli._input import Graph
from edgepack.memory._reservation import Reservation, pool_on
from edgepack.table._format import Header
from edgepack.table._stored import image_of


def integers(text: str) -> list[int]:
    return [int(word) for word in text.replace(",", " ").split()]


def add_memory_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("memory", "Each of these overrides its EDGEPACK_* variable.")
    group.add_argument("--device", "--devices", dest="devices", help="auto, cpu, cuda, cuda:1, or cuda:0,cuda:1")
    group.add_argument("--limit", help="a cap for each device, such as 8GiB")
    group.add_argument("--fraction", type=float, help="the cap as a share of each device's memory")
    group.add_argument("--preallocate", action=argparse.BooleanOptionalAction, help="take the memory at once")
    group.add_argument("--spill", help="host, to keep what does not fit in host memory; or none")
    group.add_argument("--placement", help="shard or replicate, over several GPUs")


def memory_arguments(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in ("devices", "limit", "fraction", "preallocate", "spill")}


def host_memory() -> Reservation:
    """With a limit of its own, since that of the variables is meant for a GPU."""
    free, _ = open_device("cpu").memory_info()
    return Reservation("cpu", limit=free * 9 // 10, preallocate=False, spill="none")


def given_memory_arguments(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name, value in memory_arguments(arguments).items() if value is not None}


def working_memory(arguments: argparse.Namespace) -> Reservation:
    """For a command that turns files into files: the host's, unless its flags describe another."""
    given = given_memory_arguments(arguments)
    return Reservation(given.pop("devices", "cpu"), **given) if given else host_memory()


def table_facts(graph: Graph) -> dict[str, Any]:
    return header_facts(image_of(graph).header)


def header_facts(header: Header) -> dict[str, Any]:
    edges, nbytes = sum(each.num_edges for each in header.relations), sum(header.parts.values())
    return {
        "nodes": sum(each.size for each in header.node_types),
        "edges": edges,
        "nbytes": nbytes,
        "footprint": header.parts,
        "bits_per_edge": 8 * nbytes / edges if edges else None,
        "csr_nbytes": csr_sections(header).total(),
    }


def device_facts(memory: Reservation) -> dict[str, Any]:
    return {"device": memory.devices[0], "model": pool_on(memory).backend.model}


def describe_table(result: dict[str, Any]) -> list[str]:
    table = result["table"]
    bits = f", {table['bits_per_edge']:.1f} bits an edge" if table["edges"] else ""
    return [
        f"device    {result['device']} ({result['model']})",
        f"graph     {table['nodes']:,} nodes, {table['edges']:,} edges",
        f"table     {format_size(table['nbytes'])}{bits}; a 32-bit CSR takes {format_size(table['csr_nbytes'])}",
    ]
