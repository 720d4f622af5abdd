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

# The CPU's loops are built once for each level of the instruction set. cpu/levels.h says which one a machine runs.
# Decoding is mostly population counts. NumPy's own wheels need that instruction too.
levels = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mpopcnt', '-mavx2', '-mbmi', '-mbmi2', '-mlzcnt']
  avx512 = ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl', '-mprefer-vector-width=512']
  levels = {'baseline': ['-mpopcnt'], 'avx2': avx2, 'avx512': avx2 + avx512}
endif
foreach level, flags : levels
  py.extension_module(
    '_level_' + level,
    ['cpu/launch.cpp', 'cpu/module.cpp', 'cpu/threads.cpp'],
    cpp_args: ['-Wextra', '-ffp-contract=off', '-DEDGEPACK_MODULE=_level_' + level] + flags,
    dependencies: dependency('threads'),
    subdir: 'edgepack/backend',
    install: true,
  )
endforeach

codecs = [
  'cpu/codecs/elias_fano_blocks.cpp',
  'cpu/codecs/elias_fano_column.cpp',
  'cpu/codecs/frame_of_reference.cpp',
  'cpu/codecs/permutation.cpp',
]

# What building and loading a table run. SSE 4.2 has the checksum, and NumPy's wheels need that as well.
format_library = static_library(
  'format',
  ['cpu/check.cpp', 'cpu/checksum.cpp', 'cpu/columns.cpp', 'cpu/encode.cpp', 'cpu/merge.cpp', 'cpu/pack.cpp']
  + codecs,
  cpp_args: ['-Wextra'] + (host_machine.cpu_family() == 'x86_64' ? ['-mpopcnt', '-msse4.2'] : []),
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
