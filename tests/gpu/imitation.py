"""A stand-in for CuPy that runs the CUDA path's Python on the CPU.

Its arrays refuse what CuPy's refuse: turning into NumPy's unasked, and mixing with them. Kernels run
one lane after another, so a kernel that forgets its lanes gives a wrong result. It says nothing of speed.
"""

import types
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from regio.compute import inline

downloads = []  # the size of each array that crossed to the host
launches = set()  # each kernel, with its arguments' types
captures = []  # each CUDA graph
current = [0]  # the devices that have been entered


class Device(NamedTuple):
    id: int

    def __enter__(self):
        current.append(self.id)

    def __exit__(self, *_):
        current.pop()


class ndarray:
    __array_priority__ = 100

    def __init__(self, data):
        self._data, self.device = np.asarray(data), Device(current[-1])

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __array_ufunc__(self, ufunc, method, *arguments, **options):
        return on_device(getattr(ufunc, method))(*arguments, **options)

    def __array_function__(self, function, _, arguments, options):
        return on_device(function)(*arguments, **options)

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        found = getattr(self._data, name)
        if name in ("item", "tolist"):
            return found
        return on_device(found) if callable(found) else _wrapped(found)

    def get(self):
        downloads.append(self._data.size)
        return self._data.copy()

    def __getitem__(self, index):
        return ndarray(self._data[_unwrapped(index, host_allowed=True)])

    def __setitem__(self, index, value):
        self._data[_unwrapped(index, host_allowed=True)] = _unwrapped(value)

    def __iter__(self):
        return (self[i] for i in range(len(self)))


for _name in ("len", "bool", "int", "float", "format"):
    setattr(ndarray, f"__{_name}__", lambda self, *a, _n=_name: getattr(self._data, f"__{_n}__")(*a))
_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "neg", "abs")
for _name in (*_ARITHMETIC, "and", "or", "xor", "invert", "lt", "le", "gt", "ge", "eq", "ne"):
    for _form in (f"__{_name}__", f"__r{_name}__", f"__i{_name}__"):
        if hasattr(np.ndarray, _form):
            setattr(ndarray, _form, lambda *a, _f=_form: on_device(getattr(np.ndarray, _f))(*a))


def _unwrapped(value, host_allowed=False):
    if isinstance(value, ndarray):
        return value._data
    if isinstance(value, np.ndarray) and value.ndim and not host_allowed:
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    if type(value) in (tuple, list):
        return type(value)(_unwrapped(item, host_allowed) for item in value)
    return value


def _wrapped(value):
    if type(value) in (tuple, list):
        return type(value)(map(_wrapped, value))
    return ndarray(value) if isinstance(value, np.ndarray | np.generic) else value


def on_device(function, host_allowed=False):
    def call(*arguments, **options):
        if "where" in options and function is not np.copyto:
            raise TypeError("CuPy takes `where` in copyto alone.")
        options = {name: _unwrapped(value) for name, value in options.items()}
        return _wrapped(function(*_unwrapped(arguments, host_allowed), **options))

    return call


class OutOfMemoryError(MemoryError):
    pass


def _second_lane():
    return 1


_SECOND_LANE = inline(_second_lane)


def launch(kernel, count, arguments):
    arrays = _unwrapped(arguments)
    assert {a.device.id for a in arguments if isinstance(a, ndarray)} == {current[-1]}, "another device"
    launches.add(
        (kernel, tuple((a.dtype, a.ndim, a.flags.c_contiguous) if np.ndim(a) else type(a) for a in arrays))
    )
    for variant in (kernel.given(LANES=2, lane=_SECOND_LANE), kernel.given(LANES=2)):
        variant(count, *arrays, work=0)


def modules(real):
    """Return what to put in `sys.modules`. If the `real` CuPy is there, only its functions exist."""

    def attribute(name):
        if name.startswith("__") or (real and not hasattr(real, name)):
            raise AttributeError(name)
        found = getattr(np, name)
        if name in ("asarray", "array"):
            return lambda array, *a, **k: on_device(
                np.array if isinstance(array, np.ndarray) else found, True
            )(array, *a, **k)
        return on_device(found) if callable(found) and not isinstance(found, type) else found

    cupy = types.ModuleType("cupy")
    cupy.__getattr__, cupy.ndarray = attribute, ndarray
    space = types.SimpleNamespace
    cupy.cuda = space(
        runtime=space(getDeviceCount=lambda: 1), memory=space(OutOfMemoryError=OutOfMemoryError)
    )

    def label(mask, structure=None):
        labels, count = ndimage.label(_unwrapped(mask), structure)
        return ndarray(labels), count

    return {
        "cupy": cupy,
        "cupyx.scipy.ndimage": space(label=label),
        "regio.compute.cuda": space(
            launch=launch, replayable=lambda launches: captures.append(0) or launches
        ),
    }
