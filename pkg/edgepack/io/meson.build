py.install_sources(
  '__init__.py', '_columnar.py', '_datasets.py', '_dialect.py', '_dictionary.py', '_doubts.py', '_edge_rows.py',
  '_edges.py', '_files.py', '_foreign.py', '_head.py', '_header.py', '_lines.py', '_lists.py', '_parts.py',
  '_request.py', '_rows.py', '_sized.py', '_sparse.py', '_table.py', '_text.py', '_values.py', '_wrapped.py',
  subdir: 'edgepack/io',
)

subdir('pglbox')
