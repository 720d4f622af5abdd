py.install_sources(
  '__init__.py', '_adjacency.py', '_arrow_csv.py', '_columnar.py', '_datasets.py', '_declared_sizes.py', '_dialect.py',
  '_collect.py', '_export.py', '_filling.py', '_frames.py', '_table.py',
  '_doubts.py', '_edge_list.py', '_edges.py', '_files.py', '_head.py', '_header.py', '_lines.py',
  '_multiline.py', '_parts.py', '_request.py', '_sparse.py', '_text.py', '_tokenize.py', '_unsupported.py',
  '_values.py',
  subdir: 'edgepack/io',
)

subdir('pglbox')
