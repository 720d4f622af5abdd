py.install_sources(
  '__init__.py', '_anchors.py', '_context.py', '_forms.py', '_image.py', '_input_times.py', '_keys.py', '_layout.py',
  '_merger.py', '_patch.py', '_sorting.py', '_update.py',
  '_node_times.py', '_queue.py', '_records.py', '_relation.py', '_runs.py', '_scratch.py', '_sections.py',
  '_vectors.py', '_weights.py',
  subdir: 'edgepack/table/pipeline',
)
