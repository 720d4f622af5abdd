py.install_sources(
  '__init__.py', '_changes.py', '_nodes.py', '_relations.py', '_times.py', '_update.py',
  subdir: 'edgepack/table/updating',
)
