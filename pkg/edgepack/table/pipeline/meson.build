py.install_sources(
  '__init__.py', '_context.py', '_image.py', '_keys.py', '_records.py', '_runs.py', '_scratch.py', '_sections.py',
  '_queue.py', '_vectors.py',
  subdir: 'edgepack/table/pipeline',
)
