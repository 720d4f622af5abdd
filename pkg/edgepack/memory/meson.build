py.install_sources(
  '__init__.py', '_array.pyi', '_budget.py', '_call.pyi', '_descriptor.pyi', '_heap.pyi', '_inputs.pyi', '_lazy.py',
  '_lending.pyi', '_locks.py', '_peers.py', '_placement.py', '_pool.py', '_quarantine.py', '_range.pyi', '_region.py',
  '_report.py', '_reservation.py', '_sharing.py', '_storage.py', '_weak.py',
  subdir: 'edgepack/memory',
)

foreach name : ['_array', '_call', '_descriptor', '_inputs', '_lending', '_range']
  py.extension_module(name, name + '.pyx', subdir: 'edgepack/memory', kwargs: cython_module)
endforeach
py.extension_module(
  '_heap',
  '_heap.pyx',
  subdir: 'edgepack/memory',
  kwargs: cython_module + {'override_options': ['optimization=2']},
)
