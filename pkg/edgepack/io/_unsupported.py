"""Graph formats that edgepack does not read, each with a command that converts it."""

import re
import shlex

from edgepack._errors import InputError
from edgepack.io._files import Source

_COMMENTS = rb"(?:\xef\xbb\xbf)?(?:\s*+(?:[#%]|c\s)[^\n]*+)*+\s*+"
_TITLED = 'src="source", dst="target"'


def _python(statements: str) -> str:
    return f'python -c "import sys; {statements}.to_csv(sys.argv[2], index=False)" {{file}} {{edges}}'


def _networkx(read: str, options: str = "") -> str:
    return _python(f"import networkx as nx; nx.to_pandas_edgelist(nx.{read}(sys.argv[1]{options}))")


def _pandas(options: str) -> str:
    return _python(f"import pandas; pandas.read_json(sys.argv[1], {options})")


_NODE_LINK = "import json, pandas; g = json.load(open(sys.argv[1])); pandas.DataFrame(g.get('links') or g['edges'])"
_PAJEK = r"sed -E '0,/^\s*\*(edges|arcs)/Id; /^\s*\*/d' {file} > {edges}"

# Each entry has a format's name, how it starts, its conversion, and the arguments that read the result.
# The first match is taken.
_FORMATS = [
    ("Pajek", rb"(?i:\*vertices\s+\d|\*network\b)", _PAJEK, ""),
    ("GML", rb"(?:(?:Creator|Version)\b.*+\s++)*+graph\s*\[\s", _networkx("read_gml", ", label='id'"), _TITLED),
    ("GraphML", rb"(?=<)(?s:.*?)<graphml\b", _networkx("read_graphml"), _TITLED),
    ("GEXF", rb"(?=<)(?s:.*?)<gexf\b", _networkx("read_gexf"), _TITLED),
    ("DOT", rb'(?:strict\s+)?(?:di)?graph\s*+(?:\w+|".*")?\s*\{\s', _networkx("nx_pydot.read_dot"), _TITLED),
    ("a DIMACS flow problem", rb"p\s+(?:max|min|asn)\s+\d+\s+\d", "sed -n 's/^a//p' {file} > {edges}", ""),
    ("JSON", rb'\{\s*"(?:directed|multigraph|graph|nodes|links|edges)"\s*:', _python(_NODE_LINK), _TITLED),
    ("JSON lines", rb'\{ *"[^"\n]*" *:.*\}\s*\n\s*\{', _pandas("lines=True, dtype=False"), "header=True"),
    (
        "JSON",
        rb'\{\s*"[^"\n]*"\s*:|\[\s*(?:\{\s*"|\[\s*(?:"[^"\n]*"|-?\d+)\s*,)',
        _pandas("dtype=False"),
        "header=True",
    ),
]


def refuse_unsupported(source: Source, start: bytes) -> None:
    """``start`` is the first few kilobytes. It is not split into lines, since JSON and XML may have only one."""
    for name, pattern, conversion, arguments in _FORMATS:
        if re.match(_COMMENTS + b"(?:" + pattern + b")", start):
            path = source.path.rpartition(".")[0] if source.compressed else source.path
            command = conversion.format(file=shlex.quote(path), edges=shlex.quote(f"{path}.edges"))
            advice = f"{'unpack it, and ' * source.compressed}convert it with `{command}`, then read that file"
            cause = f"{source.path} is {name}, which edgepack does not read"
            raise InputError(f"{cause}; {advice}{' with ' * bool(arguments)}{arguments}")
