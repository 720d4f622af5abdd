py.install_sources(
  '__init__.py', '_advice.py', '_build.py', '_contents.py', '_demo.py', '_info.py', '_input.py', '_main.py',
  '_export.py', '_schema_file.py', '_update.py',
  '_nodes.py', '_options.py', '_output.py', '_overwrite.py', '_sample.py', '_synthetic.py', '_terminal.py', '_walk.py',
  subdir: 'edgepack/cli',
)
