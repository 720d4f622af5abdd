py.install_sources(
  '__init__.py', '_bytes.py', '_cpu.py', '_driver.py', '_gpu.py', '_link.py', '_nccl.py', '_packages.py', '_pages.py',
  '_ranks.py', '_tables.py', '_workload.py',
  subdir: 'edgepack_verify/_tasks',
)
