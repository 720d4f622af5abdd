py.install_sources('__init__.py', '_kept.py', '_report.py', '_reservation.py', '_sharing.py', subdir: 'edgepack/memory')

subdir('allocator')
subdir('arrays')
subdir('budget')
subdir('sharing')
subdir('storage')
