py.install_sources(
  '__init__.py', '_require.py',
  subdir: 'edgepack/integrations',
)

py.install_sources(
  '_lenders.py', '_loader.py', '_prefetch.py', '_schedule.py', '_seeds.py', '_torch_allocator.py', '_torch_ranks.py',
  'cupy.py', 'jax.py', 'paddle.py', 'torch.py',
  subdir: 'edgepack/integrations',
)
