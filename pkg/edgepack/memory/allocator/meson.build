py.install_sources('__init__.py', '_deferred.pyi', '_heap.pyi', '_range.pyi', subdir: 'edgepack/memory/allocator')

foreach name : ['_deferred', '_range']
  py.extension_module(name, name + '.pyx', subdir: 'edgepack/memory/allocator', kwargs: cython_module)
endforeach
py.extension_module(
  '_heap',
  '_heap.pyx',
  subdir: 'edgepack/memory/allocator',
  kwargs: cython_module + {'override_options': ['optimization=2']},
)
