py.install_sources(
  '__init__.py', '_container.py', '_fields.py', '_graph_schema.py', '_load.py', '_ranges.py', '_reader.py',
  '_recognize.py', '_save.py', '_schema.py', '_upload.py', '_verify.py',
  subdir: 'edgepack/table/saving',
)
