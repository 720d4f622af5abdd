py.install_sources(
  '__init__.py', '_batch.py', '_batch_run.pyi', '_blocks.py', '_buffers.py', '_compiled.pyi', '_draw.py',
  '_engine.py', '_exclusion.py', '_fields.py', '_fixed.pyi', '_induced.pyi', '_links.py', '_negatives.py',
  '_neighbors.py', '_options.py', '_plan.py', '_protocols.py', '_random_seed.py', '_recipe.py', '_sampler.py',
  '_link_buffers.py', '_link_inputs.py', '_link_seeds.pyi', '_seeds.pyi', '_subgraph.py', '_walk_plan.py', '_walker.py', '_walking.pyi',
  subdir: 'edgepack/sampling',
)

foreach name : [
  '_batch_run', '_compiled', '_fixed', '_induced', '_link_seeds', '_results', '_seeds', '_true_negatives',
  '_walking',
]
  py.extension_module(name, name + '.pyx', subdir: 'edgepack/sampling', kwargs: cython_module)
endforeach

subdir('methods')
