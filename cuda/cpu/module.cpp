// The Python module of one level of the instruction set. It has one capsule, which points to make_queue.
//
// Each level is a module of its own, so that the linker cannot give one level's callers another level's copy of an
// inline function, and so that nothing of a level runs before it is imported.
#include <Python.h>

#include "cpu/launch.h"

#define EDGEPACK_JOIN(a, b) a##b
#define EDGEPACK_INIT(name) EDGEPACK_JOIN(PyInit_, name)
#define EDGEPACK_QUOTE(name) #name
#define EDGEPACK_TEXT(name) EDGEPACK_QUOTE(name)

PyMODINIT_FUNC EDGEPACK_INIT(EDGEPACK_MODULE)() {
  static PyModuleDef definition{PyModuleDef_HEAD_INIT, EDGEPACK_TEXT(EDGEPACK_MODULE), {}, -1, {}, {}, {}, {}, {}};
  PyObject* module = PyModule_Create(&definition);
  PyObject* capsule = PyCapsule_New(reinterpret_cast<void*>(edgepack::cpu::make_queue), "make_queue", nullptr);
  if (module && PyModule_AddObjectRef(module, "make_queue", capsule) < 0) Py_CLEAR(module);
  Py_XDECREF(capsule);
  return module;
}
