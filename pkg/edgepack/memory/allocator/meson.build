py.install_sources('__init__.py', '_heap.pyi', '_range.pyi', subdir: 'edgepack/memory/allocator')

py.extension_module('_range', '_range.pyx', subdir: 'edgepack/memory/allocator', kwargs: cython_module)
py.extension_module(
  '_heap',
  '_heap.pyx',
  subdir: 'edgepack/memory/allocator',
  kwargs: cython_module + {'override_options': ['optimization=2']},
)
