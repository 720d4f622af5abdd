py.install_sources(
  '__init__.py', '_demo.py', '_info.py', '_main.py', '_options.py', '_output.py', '_sample.py', '_synthetic.py',
  '_walk.py',
  subdir: 'edgepack/cli',
)
py.install_sources('_contents.py', subdir: 'edgepack/cli')
