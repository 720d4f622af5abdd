cuda_sources = include_directories('.')

ptx = custom_target(
  'ptx',
  input: 'gpu/kernels.cu',
  output: 'kernels.ptx',
  depfile: 'kernels.d',
  command: [py, files('../tools/compile_ptx.py'), '@INPUT@', meson.current_source_dir(), '@OUTPUT@', '@DEPFILE@'],
  install: true,
  install_dir: py.get_install_dir() / 'edgepack/backend',
)

# Decoding is mostly population counts. NumPy's own wheels need that instruction too.
cpu_library = static_library(
  'cpu',
  ['cpu/columns.cpp', 'cpu/encode.cpp', 'cpu/launch.cpp', 'cpu/pack.cpp', 'cpu/threads.cpp'],
  cpp_args: ['-Wextra'] + (host_machine.cpu_family() == 'x86_64' ? ['-mpopcnt'] : []),
  dependencies: dependency('threads'),
  gnu_symbol_visibility: 'hidden',
  pic: true,
)

# What loading a saved table runs. SSE 4.2 has its checksum, and NumPy's wheels need that as well.
check_library = static_library(
  'check',
  ['cpu/check.cpp', 'cpu/checksum.cpp'],
  cpp_args: ['-Wextra'] + (host_machine.cpu_family() == 'x86_64' ? ['-mpopcnt', '-msse4.2'] : []),
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
