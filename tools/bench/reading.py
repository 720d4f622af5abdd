"""From a file to a table: edges a second, and the peak of host memory, in a process that does nothing else."""

import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import edgepack as ep
from bench.common import SHAPES, Context, Rows

FORMS = {"tabs.txt": "\t", "commas.csv": ",", "spaces.txt": " ", "names.csv": ",", "columns.parquet": None}
_AT_ONCE = 2**20


def from_files(context: Context) -> Rows:
    """Uniform edges in random order. The file is in the page cache, and the table is in the host's memory."""
    nodes, edges = SHAPES[context.graph_name]
    for name in FORMS:
        with tempfile.TemporaryDirectory() as folder:
            _write(path := Path(folder, name), nodes, edges)
            command = [sys.executable, "-m", "bench.reading", str(path)]
            figures = json.loads(subprocess.check_output(command, cwd=Path(__file__).parent.parent))
        yield {"graph": context.graph_name, "file": name, **figures}


def _write(path: Path, nodes: int, edges: int) -> None:
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow import csv, parquet

    rng, delimiter, named = np.random.default_rng(0), FORMS[path.name], path.stem == "names"
    schema = pa.schema([(end, pa.string() if named else pa.int64()) for end in ("src", "dst")])
    if delimiter:
        writer = csv.CSVWriter(path, schema, write_options=csv.WriteOptions(delimiter=delimiter, quoting_style="none"))
    else:
        writer = parquet.ParquetWriter(path, schema)
    with writer:
        for start in range(0, edges, _AT_ONCE):
            ends = [pa.array(end) for end in rng.integers(nodes, size=(2, min(_AT_ONCE, edges - start)))]
            if named:
                ends = [pc.binary_join_element_wise("user", end.cast(pa.string()), "") for end in ends]
            writer.write_table(pa.table(ends, schema=schema))


def _peak() -> int:
    """Unlike ru_maxrss, this is not inherited from the parent."""
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _measure(path: str) -> dict[str, object]:
    start, cpu = time.perf_counter(), time.process_time()
    edges = ep.read_edges(path, header=True, memory=ep.Reservation("cpu"), progress=False).num_edges
    return {
        "edges": edges,
        "million edges a second": round(edges / (time.perf_counter() - start) / 1e6, 1),
        "cpu seconds": round(time.process_time() - cpu, 1),
        "peak bytes an edge": round(_peak() / edges, 1),
    }


if __name__ == "__main__":
    print(json.dumps(_measure(sys.argv[1])))
