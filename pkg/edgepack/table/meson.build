py.install_sources(
  '__init__.py', '_attach.py', '_borrowed.py', '_build.py', '_columns.py', '_edges.py', '_estimate.py', '_format.py', '_graph.py',
  '_queries.pyi', '_stored.py', '_typed.py', '_view.pyi', '_builder.py', '_names.py',
  '_arrange.py', '_codecs.py', '_degrees.pyi', '_features.py', '_gather.pyi', '_rows.py', '_slots.py', '_tensors.pyi',
  '_arrival.py', '_container.py', '_kinds.py', '_load.py', '_save.py', '_schema.py', '_table.py', '_verify.py',
  subdir: 'edgepack/table',
)

foreach name : ['_degrees', '_gather', '_queries', '_tensors', '_view']
  py.extension_module(name, name + '.pyx', subdir: 'edgepack/table', kwargs: cython_module)
endforeach

subdir('pipeline')
