# A sequence of launches as a CUDA graph. Part of _cuda.pyx.

cdef enum:
    RUNS_BEFORE_A_GRAPH = 2  # Making one costs several runs, and many a batch size comes only once.
    RUNS_AFTER_A_REFUSAL = 1000
    MAILBOX_UNIT = 4096


cdef struct Recorded:
    Grid grid
    size_t at, nbytes  # Where its arguments lie among the run's.


cdef int record_launch(void* replay, const Launch& launch, u64 stream) except -1 nogil:
    return (<Replay>replay).record(launch)


@cython.final
@cython.no_gc_clear
cdef class Replay(Sequence):
    """Records each run, sets the arguments that differ from the last, and launches the graph.

    The graph is made of kernel nodes rather than captured, since the legacy stream cannot be. Its last kernel
    writes what is fetched into pinned host memory, which spares a staged copy.
    """

    cdef CudaBackend gpu
    cdef int runs
    cdef vector[Recorded] recorded, current
    cdef string recorded_arguments, current_arguments
    cdef cu.CUgraph graph
    cdef cu.CUgraphExec executable
    cdef vector[cu.CUgraphNode] nodes
    cdef size_t mailbox, mailbox_bytes

    def __dealloc__(self):
        if self.gpu is not None and not forked:
            self.discard()
            if self.mailbox:  # Freeing it would wait for the whole device.
                self.gpu.spare_mailboxes.setdefault(self.mailbox_bytes, []).append(self.mailbox)

    cdef Queue queue(self, size_t stream) except *:
        cdef Queue queue = self.gpu.queue(stream)
        if self.runs >= RUNS_BEFORE_A_GRAPH:
            queue.submit, queue.backend = record_launch, <void*>self
        return queue

    cdef int record(self, const Launch& launch) except -1 nogil:
        cdef Grid grid
        self.gpu.find_grid(launch, &grid)
        self.recorded.push_back(Recorded(grid, self.recorded_arguments.size(), launch.argument_bytes))
        self.recorded_arguments.append(<const char*>launch.arguments, launch.argument_bytes)
        return 0

    cdef const void* fetch(self, size_t address, size_t nbytes, size_t stream) except NULL:
        if self.runs < RUNS_BEFORE_A_GRAPH:
            self.runs += 1
            return Sequence.fetch(self, address, nbytes, stream)
        try:
            self.open_mailbox(nbytes)
            self.record_copy(address, nbytes)
            with nogil:
                if not self.same_kernels():
                    self.instantiate()
        except EdgepackError:  # Plain launches need no memory of the driver's, and will report a fault of the device.
            self.discard()
            self.runs = -RUNS_AFTER_A_REFUSAL
            self.launch_recorded(stream)
            return Sequence.fetch(self, address, nbytes, stream)
        with nogil:
            self.replay(stream)
        return <const void*>self.mailbox

    cdef int open_mailbox(self, size_t nbytes) except -1:
        cdef void* address = NULL
        if self.mailbox:
            return 0
        self.mailbox_bytes = (nbytes + MAILBOX_UNIT - 1) // MAILBOX_UNIT * MAILBOX_UNIT
        spares = self.gpu.spare_mailboxes.get(self.mailbox_bytes)
        if spares:
            self.mailbox = spares.pop()
            return 0
        with nogil:  # Under unified addressing, which virtual memory implies, kernels use the host's pointer.
            self.gpu.enter()
            self.gpu.leave(
                cu.cuMemHostAlloc(&address, self.mailbox_bytes, cu.CU_MEMHOSTALLOC_DEVICEMAP), "cuMemHostAlloc"
            )
        self.mailbox = <size_t>address
        return 0

    cdef int record_copy(self, size_t address, size_t nbytes) except -1:
        cdef Copy copy = Copy(<const u64*>address, <u64*>self.mailbox, nbytes // sizeof(u64))
        return self.queue(0).launch(copy, copy.words)

    cdef bint same_kernels(self) noexcept nogil:
        cdef Grid old, new
        cdef size_t i
        if self.current.size() != self.recorded.size():
            return False
        for i in range(self.current.size()):
            old, new = self.current[i].grid, self.recorded[i].grid
            if old.function != new.function or old.blocks != new.blocks:
                return False
        return True

    cdef cu.CUDA_KERNEL_NODE_PARAMS parameters(self, size_t i, void** argument) noexcept nogil:
        cdef cu.CUDA_KERNEL_NODE_PARAMS made
        memset(&made, 0, sizeof(made))
        argument[0] = &self.recorded_arguments[self.recorded[i].at]
        made.func, made.kernelParams = self.recorded[i].grid.function, argument
        made.gridDimX, made.blockDimX = self.recorded[i].grid.blocks, kThreads
        made.gridDimY = made.gridDimZ = made.blockDimY = made.blockDimZ = 1
        return made

    cdef int instantiate(self) except -1 nogil:
        cdef cu.CUDA_KERNEL_NODE_PARAMS parameters
        cdef void* argument
        cdef size_t i
        self.discard()
        self.nodes.resize(self.recorded.size())
        self.gpu.enter()
        try:
            check(cu.cuGraphCreate(&self.graph, 0), "cuGraphCreate")
            for i in range(self.recorded.size()):
                parameters = self.parameters(i, &argument)
                check(
                    cu.cuGraphAddKernelNode(
                        &self.nodes[i], self.graph, &self.nodes[i - 1] if i else NULL, i > 0, &parameters
                    ),
                    "cuGraphAddKernelNode",
                )
            check(cu.cuGraphInstantiate(&self.executable, self.graph, 0), "cuGraphInstantiate")
        finally:
            self.gpu.leave()
        self.current, self.current_arguments = self.recorded, self.recorded_arguments
        return 0

    cdef int replay(self, size_t stream) except -1 nogil:
        cdef cu.CUDA_KERNEL_NODE_PARAMS parameters
        cdef cu.CUresult result
        cdef void* argument
        cdef size_t i, at, size
        self.gpu.enter_to_wait()
        try:
            for i in range(self.recorded.size()):
                at, size = self.recorded[i].at, self.recorded[i].nbytes
                if memcmp(&self.recorded_arguments[at], &self.current_arguments[at], size):
                    parameters = self.parameters(i, &argument)
                    check(
                        cu.cuGraphExecKernelNodeSetParams(self.executable, self.nodes[i], &parameters),
                        "cuGraphExecKernelNodeSetParams",
                    )
            launches.lock_shared()
            result = cu.cuGraphLaunch(self.executable, <cu.CUstream>stream)
            launches.unlock_shared()
            check(result, "cuGraphLaunch")
            check(cu.cuStreamSynchronize(<cu.CUstream>stream), "cuStreamSynchronize")
        finally:
            self.gpu.leave()
        self.current_arguments.swap(self.recorded_arguments)
        self.forget()
        return 0

    cdef int launch_recorded(self, size_t stream) except -1:
        cdef Recorded each
        with nogil:
            for each in self.recorded:
                self.gpu.launch_grid(each.grid, &self.recorded_arguments[each.at], stream)
        self.forget()
        return 0

    cdef void forget(self) noexcept nogil:
        self.recorded.clear()
        self.recorded_arguments.clear()

    cdef void discard(self) noexcept nogil:
        """It may run in a destructor during someone's capture, which it must not end."""
        cdef cu.CUcontext ours
        if self.graph and cu.cuCtxPushCurrent(self.gpu.context) == cu.CUDA_SUCCESS:
            ease_capture_mode(cu.CU_STREAM_CAPTURE_MODE_RELAXED)
            if self.executable:
                cu.cuGraphExecDestroy(self.executable)
            cu.cuGraphDestroy(self.graph)
            restore_capture_mode()
            cu.cuCtxPopCurrent(&ours)
        self.graph = NULL
        self.executable = NULL
        self.current.clear()
