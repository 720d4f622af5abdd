py.install_sources(
  '__init__.py', '_build.py', '_contents.py', '_demo.py', '_info.py', '_input.py', '_main.py', '_nodes.py',
  '_options.py', '_output.py', '_sample.py', '_synthetic.py', '_walk.py',
  '_overwrite.py', '_terminal.py',
  subdir: 'edgepack/cli',
)
