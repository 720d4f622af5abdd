py.install_sources('__init__.py', '_socket.py', subdir: 'edgepack/memory/sharing')
