py.install_sources(
  '__init__.py', '__main__.py', '_advice.py', '_check.py', '_children.py', '_job.py', '_main.py', '_options.py',
  '_pairs.py', '_report.py', '_run.py', '_serve.py', '_text.py', 'py.typed',
  subdir: 'edgepack_verify',
)

subdir('_tasks')
