py.install_sources(
  '__init__.py', '_columnar.py', '_datasets.py', '_dictionary.py', '_edges.py', '_fields.py', '_files.py',
  '_heading.py', '_parts.py', '_regular.py', '_request.py', '_sized.py', '_text.py', '_values.py', '_wrapped.py',
  subdir: 'edgepack/io',
)

subdir('pglbox')
