py.install_sources(
  '__init__.py', '_ahead.py', '_batches.py', '_devices.py', '_embeddings.py', '_foreign.py', '_inputs.py', '_links.py',
  '_loaders.py', '_node_times.py', '_options.py', '_pickling.py', '_random.py', '_sampler.py', '_sharing.py',
  '_stores.py', '_subgraphs.py', '_tables.py', '_walker.py',
  subdir: 'edgepack/integrations/pyg',
)
