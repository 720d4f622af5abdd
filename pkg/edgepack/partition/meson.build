py.install_sources(
  '__init__.py', '_ask.py', '_busiest.py', '_channel.py', '_engine.py', '_failures.py', '_features.py', '_graph.py',
  '_hop_ops.pyi', '_load.py', '_messages.pyi', '_negatives.py', '_part.py', '_query_ops.pyi', '_routed.py',
  '_row_ops.pyi', '_samplers.py', '_step_ops.pyi', '_transport.py', '_walker.py',
  subdir: 'edgepack/partition',
)

foreach name : ['_hop_ops', '_messages', '_query_ops', '_row_ops', '_step_ops']
  py.extension_module(name, name + '.pyx', subdir: 'edgepack/partition', kwargs: cython_module)
endforeach
