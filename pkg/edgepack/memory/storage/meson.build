py.install_sources(
  '__init__.py', '_mapped.py', '_peers.py', '_placement.py', '_region.py', '_storage.py',
  subdir: 'edgepack/memory/storage',
)
