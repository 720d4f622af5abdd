"""Prove that edgepack works on this machine: on the CPU, on every GPU, and between them.

This process needs only the standard library. Whatever imports edgepack or starts CUDA runs in a child.
"""

from edgepack_verify._check import Check
from edgepack_verify._report import Report
from edgepack_verify._run import run_check

__all__ = ["Check", "Report", "run_check"]
