#include <Python.h>

int cudaStandIn(void);
int helper(void);

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "extension"};

PyMODINIT_FUNC PyInit_extension(void) {
  PyObject* module = PyModule_Create(&definition);
  PyModule_AddStringConstant(module, "archs", ARCHS);
  PyModule_AddIntConstant(module, "sum", cudaStandIn() + helper());
  return module;
}
