import pickle

import numpy as np
import pytest

from reducelab.errors import ReducelabError
from reducelab.formula.dtypes import DTYPES
from reducelab.harness.npy import load_input

DATA = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


@pytest.mark.parametrize(
    "stored", [DATA, np.asfortranarray(DATA), DATA.astype(">f4"), DATA[:0], DATA[1, 1, 1]]
)
def test_any_order_and_endianness(tmp_path, stored):
    np.save(tmp_path / "x.npy", stored)
    loaded = load_input(tmp_path / "x.npy")
    assert loaded.flags.c_contiguous
    np.testing.assert_array_equal(loaded, np.array(stored, np.float32), strict=True)


def cut_short(file):
    np.save(file, DATA)
    file.truncate(140)


@pytest.mark.parametrize(
    ("write", "complaint"),
    [
        (lambda file: pickle.dump([1], file), "a pickle"),
        (lambda file: np.save(file, np.array([{}])), "pickled objects"),
        (lambda file: np.savez(file, DATA), "npz"),
        (lambda file: np.save(file, DATA + 1j), "complex64"),
        (lambda file: file.write(b"1,2,3"), "not a .npy file"),
        (lambda file: file.write(b"\x93NUMPY\x01\x00\x04\x00{'de"), "damaged"),
        (cut_short, "cut short"),
    ],
)
def test_refusals(tmp_path, write, complaint):
    with (tmp_path / "x.npy").open("wb") as file:
        write(file)
    with pytest.raises(ReducelabError, match=complaint):
        load_input(tmp_path / "x.npy")


def test_a_conversion_may_round_but_not_wrap():
    assert load_input(DATA + 0.1, DTYPES["f16"]).dtype == np.float16
    with pytest.raises(ReducelabError, match="i8 cannot"):
        load_input(np.array([300]), DTYPES["i8"])


def test_bfloat16_is_saved_without_its_name_so_dtype_must_give_it(tmp_path):
    bf16 = DTYPES["bf16"]
    np.save(tmp_path / "x.npy", DATA.astype(bf16.numpy))
    np.testing.assert_array_equal(load_input(tmp_path / "x.npy", bf16).astype(np.float32), DATA)
    with pytest.raises(ReducelabError, match="add --dtype bf16"):
        load_input(tmp_path / "x.npy")


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        (np.array([1e6]), "values that f16 cannot"),
        (np.ma.array([1.0, 2.0], mask=[0, 1]), "masked"),
        ([[1, 2], [3]], "differ in length"),
    ],
)
def test_an_array_that_would_be_misread_is_refused(values, complaint):
    with pytest.raises(ReducelabError, match=complaint):
        load_input(values, DTYPES["f16"])
