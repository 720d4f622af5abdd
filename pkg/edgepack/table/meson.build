py.install_sources(
  '__init__.py', '_arrange.py', '_attach.py', '_borrowed.py', '_build.py', '_builder.py', '_columns.py',
  '_degrees.pyi', '_edges.py', '_estimate.py', '_features.py', '_format.py', '_gather.pyi', '_graph.py', '_image.py', '_schema.py', '_kinds.py',
  '_names.py', '_queries.pyi', '_rows.py', '_slots.py', '_stored.py', '_table.py', '_tensors.pyi', '_typed.py',
  '_view.pyi',
  '_dates.py', '_feature_encoder.py', '_time_types.py', '_carry.py', '_chunked_build.py', '_dictionary.py',
  '_edge_ops.pyi', '_edge_reader.py', '_frames.py', '_indices.py', '_options.py', '_staging.py',
  subdir: 'edgepack/table',
)

foreach name : ['_degrees', '_edge_ops', '_gather', '_queries', '_tensors', '_view']
  py.extension_module(name, name + '.pyx', subdir: 'edgepack/table', kwargs: cython_module)
endforeach

subdir('pipeline')
subdir('saving')
subdir('updating')
