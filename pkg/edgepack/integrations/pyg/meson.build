py.install_sources(
  '__init__.py', '_ahead.py', '_batches.py', '_devices.py', '_inputs.py', '_loaders.py', '_options.py', '_random.py',
  '_sampler.py', '_sharing.py', '_stores.py', '_tables.py',
  subdir: 'edgepack/integrations/pyg',
)
