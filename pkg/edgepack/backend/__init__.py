"""Map memory, copy, launch, wait: one interface with a CUDA side and a CPU side. Private."""
