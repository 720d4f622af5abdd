# Codings between Python, where one is a codec's name and a dict of its parameters, and cuda/cpu/coding.h.

from libcpp.string cimport string
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from edgepack.backend._native cimport ColumnCodec, ListCodec, OrderCodec, u64

ctypedef pair[string, vector[pair[string, u64]]] Coding


cdef extern from "cpu/coding.h" namespace "edgepack::cpu" nogil:
    void assign(ListCodec& codec, const Coding& coding) except +
    void assign(ColumnCodec& codec, const Coding& coding) except +
    void assign(OrderCodec& codec, const Coding& coding) except +


cdef inline Coding native_coding(coding) except *:
    codec, parameters = coding
    return codec.encode(), [(name.encode(), value) for name, value in parameters.items()]


cdef inline list python_codings(const vector[Coding]& codings):
    cdef list encoded = codings
    return [(codec.decode(), {name.decode(): value for name, value in parameters}) for codec, parameters in encoded]
