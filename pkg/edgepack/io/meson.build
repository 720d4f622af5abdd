py.install_sources('__init__.py', '_text.py', subdir: 'edgepack/io')
