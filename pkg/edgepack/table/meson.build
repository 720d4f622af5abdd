py.install_sources(
  '__init__.py', '_attach.py', '_build.py', '_columns.py', '_edges.py', '_estimate.py', '_format.py', '_graph.py',
  '_image.py', '_queries.pyi', '_stored.py', '_typed.py', '_view.pyi',
  subdir: 'edgepack/table',
)

foreach name : ['_queries', '_view']
  py.extension_module(name, name + '.pyx', subdir: 'edgepack/table', kwargs: cython_module)
endforeach
