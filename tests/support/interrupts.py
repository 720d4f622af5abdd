"""Ctrl-C at a chosen point of a call."""

import dis
import functools
import itertools
import sys


@functools.cache
def signal_points(code):
    """The offsets before which CPython runs signal handlers, besides a function's start: calls' ends and loops'."""
    bytecode = dis.Bytecode(code)

    def handler(instruction):
        return [entry.target for entry in bytecode.exception_entries if entry.start <= instruction.offset < entry.end]

    # A signal belongs to the call, so the next instruction can stand for it only under the same handler.
    return {
        this.offset
        for last, this in itertools.pairwise(bytecode)
        if this.opname == "JUMP_BACKWARD" or (last.opname.startswith("CALL") and handler(last) == handler(this))
    }


def interrupt(work, n, files):
    """Run ``work``, interrupted at the n-th distinct point that it reaches in ``files``. Says whether there was one."""
    seen = set()

    def trace(frame, event, argument):
        if not frame.f_code.co_filename.startswith(files):
            return None
        frame.f_trace_lines, frame.f_trace_opcodes = False, True
        if event == "call" or (event == "opcode" and frame.f_lasti in signal_points(frame.f_code)):
            seen.add((frame.f_code, frame.f_lasti))
            if len(seen) == n:
                raise KeyboardInterrupt
        return trace

    sys._getframe().f_trace_opcodes = True  # Python 3.12 traces none unless some frame has asked first.
    previous = sys.gettrace()
    try:
        sys.settrace(trace)
        work()
    except KeyboardInterrupt:
        pass
    finally:
        sys.settrace(previous)
    return len(seen) >= n
