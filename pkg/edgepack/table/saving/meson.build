py.install_sources(
  '__init__.py', '_container.py', '_load.py', '_save.py', '_schema.py', '_upload.py', '_verify.py',
  subdir: 'edgepack/table/saving',
)
