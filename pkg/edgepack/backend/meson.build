py.install_sources(
  '__init__.py', '_base.pyi', '_check.pyi', '_cpu.pyi', '_cuda.pyi', '_devices.py', '_encode.pyi', '_limits.py',
  '_merge.pyi',
  subdir: 'edgepack/backend',
)

py.extension_module('_base', '_base.pyx', subdir: 'edgepack/backend', kwargs: cython_module)
py.extension_module('_cpu', '_cpu.pyx', subdir: 'edgepack/backend', kwargs: cython_module)
foreach name : ['_check', '_encode', '_merge']
  py.extension_module(name, name + '.pyx', link_with: format_library, subdir: 'edgepack/backend', kwargs: cython_module)
endforeach
# -isystem, because meson refuses an absolute include directory inside the tree, where .venv is.
py.extension_module(
  '_cuda',
  '_cuda.pyx',
  cpp_args: ['-isystem', cuda_root / 'include'],
  subdir: 'edgepack/backend',
  kwargs: cython_module,
)
