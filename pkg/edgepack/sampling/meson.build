py.install_sources(
  '__init__.py', '_batch.py', '_hops.pyi', '_negatives.py', '_neighbors.py', '_plan.py', '_seed.py',
  subdir: 'edgepack/sampling',
)

py.extension_module('_hops', '_hops.pyx', subdir: 'edgepack/sampling', kwargs: cython_module)

py.install_sources('_walk_plan.py', '_walker.py', '_walking.pyi', subdir: 'edgepack/sampling')
py.extension_module('_walking', '_walking.pyx', subdir: 'edgepack/sampling', kwargs: cython_module)
