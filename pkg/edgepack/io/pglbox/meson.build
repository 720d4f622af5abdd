py.install_sources('__init__.py', '_config.py', '_nodes.py', '_read.py', '_shards.py', subdir: 'edgepack/io/pglbox')
