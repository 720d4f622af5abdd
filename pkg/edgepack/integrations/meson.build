py.install_sources(
  '__init__.py', '_require.py',
  subdir: 'edgepack/integrations',
)
subdir('pyg')
