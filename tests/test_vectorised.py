"""Loops that the speed rests on must compile to vector instructions."""

import re

import numba
import numpy as np

from transqr.objective.kernels import evaluate


def test_the_gaussian_loop_vectorises():
    fresh = numba.njit(error_model="numpy", fastmath={"reassoc", "contract", "nsz"})(
        evaluate.py_func
    )  # cached code cannot be inspected
    fresh(0, 0.5, *np.zeros((4, 8)))
    # Only the Gaussian and logistic kernels divide.
    assert re.search(r"fdiv [a-z ]*<\d+ x double>", fresh.inspect_llvm(fresh.signatures[0]))
