py.install_sources(
  '__init__.py', '_labor.py', '_latest.py', '_method.py', '_uniform.py', '_weighted.py',
  subdir: 'edgepack/sampling/methods',
)
