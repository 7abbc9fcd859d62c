"""`pycuda.cumath`: C's functions, for each element of an array."""

import numpy as np

from reducelab.runtime.pycuda.array_functions import for_each_element

_FUNCTIONS = {
    **{name: name for name in ("ceil", "floor", "fabs", "fmod", "exp", "log", "log10", "sqrt")},
    **{name: name for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan")},
}
__all__ = list(_FUNCTIONS)

globals().update(
    {name: for_each_element(name, getattr(np, numpys)) for name, numpys in _FUNCTIONS.items()}
)
