"""File descriptors that have an owner from the moment they exist.

This is Cython because a signal handler can raise between a call in Python and the record of what it returned.
"""

cimport cython
from libc.errno cimport errno
from posix cimport unistd

import os
import socket


cdef extern from "<sys/socket.h>" nogil:
    int SOCK_CLOEXEC
    struct sockaddr
    ctypedef unsigned socklen_t
    int accept4(int listener, sockaddr* address, socklen_t* size, int flags)


@cython.final
cdef class Descriptor:
    cdef readonly int number

    def __cinit__(self, int number):
        self.number = number

    def __dealloc__(self):
        if self.number >= 0:
            unistd.close(self.number)

    def close(self):
        cdef int number = self.number
        self.number = -1
        if number >= 0:
            with nogil:
                unistd.close(number)


def opened_by(function, *arguments):
    number = function(*arguments)
    return None if number is None else Descriptor(number)


def pipe():
    return [Descriptor(end) for end in os.pipe()]


def accept(Descriptor listener not None):
    cdef int number = accept4(listener.number, NULL, NULL, SOCK_CLOEXEC), code = errno
    if number < 0:
        raise OSError(code, os.strerror(code))
    return socket.socket(fileno=number)


def receive(connection, int most):
    byte, extras, flags, _ = connection.recvmsg(1, socket.CMSG_LEN(most * sizeof(int)), socket.MSG_CMSG_CLOEXEC)
    numbers = b"".join([data for _, kind, data in extras if kind == socket.SCM_RIGHTS])
    return byte, [Descriptor(number) for number in memoryview(numbers).cast("i")], flags
