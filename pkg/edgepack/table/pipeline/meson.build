py.install_sources(
  '__init__.py', '_crew.py', '_image.py', '_keys.py', '_records.py', '_scratch.py', '_sections.py', '_slabs.py',
  '_vectors.py',
  subdir: 'edgepack/table/pipeline',
)
