cython_module = {
  'include_directories': cuda_sources,
  'cython_args': ['-I', meson.project_source_root() / 'pkg', '-X', 'auto_pickle=False'],
  'override_options': ['optimization=1'],  # They are glue, and most of the build's time.
  'install': true,
}

py.install_sources(
  '__init__.py', '__main__.py', '_arguments.py', '_errors.py', '_progress.py', '_settings.py', '_sizes.py',
  '_version.py', 'py.typed',
  '_arrow.py', '_atomic.py', '_descriptor.pyi', '_forks.py', '_locks.py', '_weak.py', '_workers.py',
  subdir: 'edgepack',
)
py.extension_module('_descriptor', '_descriptor.pyx', subdir: 'edgepack', kwargs: cython_module)

subdir('backend')
subdir('memory')
subdir('table')
subdir('sampling')
subdir('partition')
subdir('io')
subdir('cli')
subdir('integrations')
