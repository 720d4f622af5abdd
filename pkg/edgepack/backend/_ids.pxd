from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer

from edgepack.backend._native cimport Ids


cdef inline int ids_width(dtype) except 0:
    """A float is read as its bits."""
    return dtype.itemsize if dtype.kind in "uf" else -dtype.itemsize


cdef inline Ids host_view(array) except *:
    """A view of a one-dimensional NumPy array of native, aligned numbers. The caller keeps the array alive."""
    cdef Py_buffer buffer
    cdef Ids ids
    ids.width = ids_width(array.dtype)
    PyObject_GetBuffer(array, &buffer, PyBUF_STRIDES)
    ids.data, ids.stride, ids.size = <const char*>buffer.buf, buffer.strides[0], buffer.shape[0]
    PyBuffer_Release(&buffer)
    return ids
