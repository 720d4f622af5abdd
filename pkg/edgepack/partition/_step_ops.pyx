"""The launch sequences of walks on a partitioned graph. See cuda/partition/walks.h."""

cimport cython
from libc.string cimport memset
from libcpp cimport bool as cpp_bool

from edgepack.backend._native cimport Arena, Prefix, Status, u32, u64
from edgepack.memory.arrays._array cimport Array
from edgepack.memory.arrays._call cimport Call
from edgepack.memory.arrays._inputs cimport Vector
from edgepack.partition._messages cimport new_bytes
from edgepack.sampling._walk_ops cimport Walk
from edgepack.sampling._walking cimport check_starts, prepare_walks, staged_path
from edgepack.table._view cimport GraphView


cdef extern from "partition/walks.h" namespace "edgepack" nogil:
    struct Walker:
        pass

    struct StepRequest:
        pass

    struct ExtendWalks:
        u32 column
        Walker* walkers
        const u32* answers
        StepRequest* requests

    struct RequestedSteps:
        const StepRequest* requests
        u64 count
        u32 column
        u32* answers

    struct TakeSteps:
        RequestedSteps steps

    struct Question "edgepack::BiasedSteps::Question":
        pass

    struct BiasedSteps:
        RequestedSteps steps
        u32 first_attempt, attempts
        cpp_bool* is_open
        Prefix[u64] offsets
        Question* questions
        const cpp_bool* is_near

    struct CountQuestions
    struct ListQuestions
    struct DecideSteps


REQUEST_BYTES = sizeof(StepRequest)


@cython.final
cdef class WalkRun:
    """The asking rank's walks. `requests` asks for the column after the one that was last written."""

    cdef readonly tuple results
    cdef readonly Array requests
    cdef ExtendWalks op

    def __init__(self, Call call not None, GraphView table not None, plan, starts, u64 state, bint strict, str owner):
        """The call holds the starts and the scratch, so it must stay open."""
        cdef Vector ids = call.read(starts, "starts")
        cdef Walk* walk = <Walk*>&self.op
        self.results = prepare_walks(call, table, plan, ids, state, owner, walk)
        walk.path = staged_path(call, table, plan)
        self.requests = new_bytes(call, ids.ids.size * sizeof(StepRequest))
        self.op.requests = <StepRequest*>self.requests.address
        cdef size_t walkers = call.scratch(ids.ids.size * sizeof(Walker)).address
        self.op.walkers = <Walker*>walkers
        with nogil:
            call.queue.launch(self.op, walk.starts.size)
        check_starts(call, walk, ids, strict)

    def extend(self, Call call not None, Array answers not None):
        """Write the next column. There is an answer for each walk, in order."""
        self.op.column, self.op.answers = self.op.column + 1, <const u32*>answers.address
        with nogil:
            call.queue.launch(self.op, (<Walk*>&self.op).starts.size)
            call.backend.wait(call.stream)


cdef Array prepare_steps(Call call, GraphView table, plan, u32 column, Array inbox, Walk* walk, RequestedSteps* steps):
    """Returns the answers, which are yet to be written."""
    steps.requests, steps.count = <const StepRequest*>inbox.address, len(inbox) // sizeof(StepRequest)
    cdef Array answers = new_bytes(call, steps.count * sizeof(u32))
    steps.column, steps.answers = column, <u32*>answers.address
    walk.graph, walk.weighted = table.relations[plan.relation_to(column)], plan.weighted
    return answers


def take_steps(Call call not None, GraphView table not None, plan, u32 column, Array inbox not None):
    cdef TakeSteps op
    memset(&op, 0, sizeof(op))
    answers = prepare_steps(call, table, plan, column, inbox, <Walk*>&op, &op.steps)
    with nogil:
        call.queue.launch(op, op.steps.count)
        call.backend.wait(call.stream)
    return answers


cdef size_t lay_out(BiasedSteps* op, Arena arena) noexcept:
    cdef Status* status = arena.take[Status](1)
    (<Walk*>op).status = status
    op.is_open = arena.take[cpp_bool](op.steps.count)
    op.offsets = arena.take_prefix[u64](op.steps.count, &status.ticket)
    return arena.nbytes()


@cython.final
cdef class BiasedRun:
    """An owner's steps of node2vec for one column. `answers` is complete once `ask` finds no question."""

    cdef readonly Array answers
    cdef BiasedSteps op

    def __init__(self, Call call not None, GraphView table not None, plan, u32 column, Array inbox not None):
        """The call holds the scratch, so it must stay open."""
        cdef Walk* walk = <Walk*>&self.op
        self.answers = prepare_steps(call, table, plan, column, inbox, walk, &self.op.steps)
        walk.bias = plan.bias
        lay_out(&self.op, Arena(call.scratch(lay_out(&self.op, Arena())).address))
        with nogil:
            call.backend.fill_ones(<size_t>walk.status, sizeof(Status), call.stream)

    def ask(self, Call call not None, u32 attempts):
        """Begin a round of so many attempts. Returns its questions, each of which is a row and a neighbour."""
        self.op.first_attempt += self.op.attempts
        self.op.attempts = attempts
        with nogil:
            call.queue.launch_as[CountQuestions](self.op, self.op.steps.count)
        cdef u64 total = (<const Status*>call.fetch(<size_t>(<Walk*>&self.op).status, sizeof(Status))).total
        cdef Array questions = new_bytes(call, total * sizeof(Question))
        self.op.questions = <Question*>questions.address
        with nogil:
            call.queue.launch_as[ListQuestions](self.op, total)
            call.backend.wait(call.stream)
        return questions

    def decide(self, Call call not None, Array is_near not None):
        self.op.is_near = <const cpp_bool*>is_near.address
        with nogil:
            call.queue.launch_as[DecideSteps](self.op, self.op.steps.count)
            call.backend.wait(call.stream)
