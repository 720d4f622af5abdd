py.install_sources(
  '__init__.py', '_allocators.py', '_caching.pyi', '_loader.py', '_lockstep.py', '_masks.py', '_prefetch.py', '_require.py',
  '_schedule.py', '_seeds.py', '_torch_allocator.py', '_torch_devices.py', '_torch_embedding.py',
  '_torch_propagate.py', '_torch_ranks.py', '_torch_transport.py', 'cupy.py', 'distributed.py',
  'jax.py', 'paddle.py', 'torch.py',
  subdir: 'edgepack/integrations',
)
py.extension_module('_caching', '_caching.pyx', subdir: 'edgepack/integrations', kwargs: cython_module)
subdir('pyg')
