project(
  'edgepack',
  'cpp',
  'cython',
  version: run_command('cut', '-d"', '-f2', 'pkg/edgepack/_version.py', check: true).stdout().strip(),
  meson_version: '>=1.3',
  default_options: ['buildtype=release', 'cpp_std=c++17', 'cython_language=cpp'],
)

py = import('python').find_installation(pure: false)
cuda_root = run_command(py, files('tools/find_cuda.py'), check: true).stdout().strip()

subdir('cuda')
subdir('pkg/edgepack')
subdir('tools/edgepack_verify')
