#include <Python.h>

static PyObject *add_one(PyObject *module, PyObject *number) {
    (void)module;
    return PyLong_FromLong(PyLong_AsLong(number) + 1);
}

static PyMethodDef methods[] = {{"add_one", add_one, METH_O, NULL}, {NULL, NULL, 0, NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "adder", .m_methods = methods};

PyMODINIT_FUNC PyInit_adder(void) {
    return PyModule_Create(&definition);
}
