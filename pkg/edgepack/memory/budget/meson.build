py.install_sources('__init__.py', '_limits.py', '_pool.py', subdir: 'edgepack/memory/budget')
