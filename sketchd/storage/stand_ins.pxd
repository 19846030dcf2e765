# The compiled twins of stand_ins.py, inlined into each module that cimports them.

from cpython.object cimport PyObject
from cpython.ref cimport Py_DECREF
from libc.string cimport memcpy

from sketchd cimport cpu
from sketchd.engine.deadlines cimport Entry

# Cython would count a reference to any `object`, so an original is only ever a PyObject*.
cdef extern from *:
    """
    #define sketchd_type(o) ((PyObject*)Py_TYPE(o))
    #define sketchd_size(o) (Py_TYPE(o)->tp_basicsize)
    #define sketchd_blank(o, n) (Py_TYPE(o)->tp_alloc(Py_TYPE(o), n))
    #define sketchd_is_tuple(o) (PyTuple_Check(o) && !Py_TYPE(o)->tp_dictoffset)
    #define sketchd_is_collected(o) PyType_IS_GC(Py_TYPE(o))
    #define sketchd_text(o) \
        PyUnicode_FromKindAndData(PyUnicode_KIND(o), PyUnicode_DATA(o), PyUnicode_GET_LENGTH(o))
    #define sketchd_slots(o) (((PySetObject*)(o))->mask + 1)
    #define sketchd_member(o, at) \
        (((PySetObject*)(o))->table[at].hash == -1 ? NULL : ((PySetObject*)(o))->table[at].key)
    #define SKETCHD_LARGEST_COPY (64 << 10)
    #define SKETCHD_STAND_IN_BYTES (4 << 20)
    """
    Py_ssize_t LARGEST_COPY "SKETCHD_LARGEST_COPY"  # of anything larger, one page is a small part
    Py_ssize_t STAND_IN_BYTES "SKETCHD_STAND_IN_BYTES"  # past this, the rest of a value is shared
    PyObject* sketchd_type(PyObject*)
    Py_ssize_t sketchd_size(PyObject*)
    object sketchd_blank(PyObject*, Py_ssize_t)
    bint sketchd_is_tuple(PyObject*)
    bint sketchd_is_collected(PyObject*)
    object sketchd_text(PyObject*)
    Py_ssize_t sketchd_slots(PyObject*)
    PyObject* sketchd_member(PyObject*, Py_ssize_t)
    Py_ssize_t count_of "Py_REFCNT"(PyObject*)
    Py_ssize_t length_of "Py_SIZE"(PyObject*)
    PyObject** elements_of "PySequence_Fast_ITEMS"(PyObject*)
    char* bytes_of "PyBytes_AS_STRING"(PyObject*)
    char* table_of "PyByteArray_AS_STRING"(PyObject*)
    double real_of "PyFloat_AS_DOUBLE"(PyObject*)
    long long integer_of "PyLong_AsLongLongAndOverflow"(PyObject*, int*)
    object new_bytes "PyBytes_FromStringAndSize"(char*, Py_ssize_t)
    object new_table "PyByteArray_FromStringAndSize"(char*, Py_ssize_t)
    PyObject* new_reference "Py_NewRef"(object)

cdef inline object of_element(list elements, Py_ssize_t index, dict layouts):
    cdef Py_ssize_t room = STAND_IN_BYTES
    if not 0 <= index < len(elements):
        raise IndexError(index)
    return _stand_in(elements_of(<PyObject*>elements)[index], layouts, {}, &room)

cdef inline bytes key_of(list entries, Py_ssize_t index):
    if not 0 <= index < len(entries):
        raise IndexError(index)
    cdef PyObject** coming = elements_of(<PyObject*>entries) + index
    if index + 16 < len(entries):
        cpu.prefetch(coming[16], 24)
        cpu.prefetch(<PyObject*>(<Entry>coming[8]).key, 16)
        cpu.prefetch(<PyObject*>(<Entry>coming[8]).key, 48)
        cpu.prefetch(<PyObject*>(<Entry>coming[8]).value, 16)
    cdef PyObject* key = <PyObject*>(<Entry>coming[0]).key
    return new_bytes(bytes_of(key), length_of(key))

cdef inline object _stand_in(PyObject* original, dict layouts, dict made, Py_ssize_t* room):
    # Anything may be shared instead: that is just as right, and costs a page.
    cdef PyObject* kind = sketchd_type(original)
    cdef Py_ssize_t at, length
    cdef int overflow
    if original == <PyObject*>None or room[0] < 0:
        return <object>original
    room[0] -= sketchd_size(original)
    if kind == <PyObject*>bytes or kind == <PyObject*>bytearray:
        length = length_of(original)
        if length >= LARGEST_COPY:
            return <object>original
        room[0] -= length
        if kind == <PyObject*>bytes:
            return new_bytes(bytes_of(original), length)
        return new_table(table_of(original), length)
    if kind == <PyObject*>str:
        return sketchd_text(original)
    if kind == <PyObject*>float:
        return real_of(original)
    if kind == <PyObject*>int:
        at = integer_of(original, &overflow)
        return <object>original if overflow else <object>at
    if kind == <PyObject*>set:
        members = set()
        for at in range(sketchd_slots(original)):
            if sketchd_member(original, at):
                members.add(_stand_in(sketchd_member(original, at), layouts, made, room))
        return members
    if kind == <PyObject*>list or sketchd_is_tuple(original):
        return _sequence(original, layouts, made, room)
    if count_of(original) == 1:
        return _instance(original, layouts, made, room)
    address = <size_t>original  # what is reached by two ways stays one object
    twin = made.get(address)
    if twin is None:
        twin = made[address] = _instance(original, layouts, made, room)
    return twin

cdef inline object _sequence(PyObject* original, dict layouts, dict made, Py_ssize_t* room):
    cdef Py_ssize_t at, length = length_of(original)
    if 8 * length > room[0]:
        return <object>original
    cdef list parts = []
    for at in range(length):
        parts.append(_stand_in(elements_of(original)[at], layouts, made, room))
    if not sketchd_is_tuple(original):
        return parts
    twin = sketchd_blank(original, length)
    for at in range(length):
        elements_of(<PyObject*>twin)[at] = new_reference(parts[at])
    return twin

cdef inline object _instance(PyObject* original, dict layouts, dict made, Py_ssize_t* room):
    cdef Py_ssize_t at, head = sizeof(PyObject)
    cdef tuple fields
    kind = <object>sketchd_type(original)
    try:
        fields = layouts[kind]
    except KeyError:
        is_ours = not sketchd_is_collected(original) and kind.__module__.startswith("sketchd.")
        fields = layouts[kind] = _fields(kind.__new__(kind)) if is_ours else None
    if fields is None:
        return <object>original
    twin = sketchd_blank(original, 0)
    cdef PyObject** body = <PyObject**><PyObject*>twin
    memcpy(<char*>body + head, <char*>original + head, sketchd_size(original) - head)
    for at in fields:  # first, so that a failure cannot free what is the original's
        body[at] = new_reference(None)
    for at in fields:
        body[at] = new_reference(_stand_in((<PyObject**>original)[at], layouts, made, room))
        Py_DECREF(None)
    return twin

cdef inline tuple _fields(object blank):
    # The words that hold objects. In a new instance of a compiled class, each of those is None.
    cdef PyObject** body = <PyObject**><PyObject*>blank
    cdef Py_ssize_t at
    cdef list fields = []
    for at in range(sketchd_size(<PyObject*>blank) // sizeof(PyObject*)):
        if body[at] == <PyObject*>None:
            fields.append(at)
    return tuple(fields)
