py.install_sources(
  '__init__.py', '_arrange.py', '_attach.py', '_borrowed.py', '_build.py', '_builder.py', '_carry.py',
  '_chunked_build.py', '_columns.py', '_dates.py', '_degrees.pyi', '_dictionary.py', '_edge_ops.pyi', '_edge_reader.py',
  '_edges.py', '_estimate.py', '_feature_encoder.py', '_features.py', '_format.py', '_frames.py', '_gather.pyi',
  '_graph.py', '_image.py', '_indices.py', '_kinds.py', '_matrix.py', '_names.py', '_options.py', '_propagate.py',
  '_propagate_ops.pyi', '_queries.pyi', '_rows.py', '_schema.py', '_slots.py', '_staging.py', '_stored.py', '_table.py',
  '_tensors.pyi', '_time_types.py', '_typed.py', '_view.pyi',
  subdir: 'edgepack/table',
)

foreach name : ['_degrees', '_edge_ops', '_gather', '_propagate_ops', '_queries', '_tensors', '_view']
  py.extension_module(name, name + '.pyx', subdir: 'edgepack/table', kwargs: cython_module)
endforeach

subdir('pipeline')
subdir('saving')
subdir('updating')
