py.install_sources(
  '__init__.py', '_batch.py', '_buffers.py', '_exclusion.py', '_hops.pyi', '_induced.pyi', '_links.py', '_negatives.py',
  '_neighbors.py', '_options.py', '_plan.py', '_recipe.py', '_sampler.py', '_seed.py', '_seeds.pyi', '_subgraph.py',
  '_walk_plan.py', '_walker.py', '_walking.pyi', '_workspace.pyi',
  subdir: 'edgepack/sampling',
)

foreach name : ['_hops', '_induced', '_seeds', '_true_negatives', '_walking', '_workspace']
  py.extension_module(name, name + '.pyx', subdir: 'edgepack/sampling', kwargs: cython_module)
endforeach
