"""All the frameworks share one process, since importing them is most of the time that these tests take."""

import os

# Both are read at import. Threads only slow such small models, and the other frameworks need the card too.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
