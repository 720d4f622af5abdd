py.install_sources(
  '__init__.py', '_array.pyi', '_call.pyi', '_columns.py', '_inputs.pyi', '_lazy.py',
  subdir: 'edgepack/memory/arrays',
)

foreach name : ['_array', '_call', '_inputs']
  py.extension_module(name, name + '.pyx', subdir: 'edgepack/memory/arrays', kwargs: cython_module)
endforeach
