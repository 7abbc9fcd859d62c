"""`reducelab.reduce` on arrays that are already on a card, against the stand-in driver."""

import textwrap

import pytest

PRELUDE = """
import json, sys, types, numpy as np, reducelab
from reducelab.devices.choose import choose_device
from tests.devices.standin.driver import DRIVER

host = np.random.default_rng(0).integers(-99, 99, (48, 200)).astype(np.float32)

class Bare:
    '''A view of an uploaded array, with nothing but the interface.'''
    def __init__(self, base, view=None, **entries):
        view = base if view is None else view
        address = choose_device("gpu").upload(base, "x").address
        address += view.ctypes.data - base.ctypes.data
        self.__cuda_array_interface__ = {
            "version": 3, "data": (address, True), "shape": view.shape, "strides": view.strides,
            "typestr": view.dtype.str, **entries,
        }

def refusal(*arguments, **options):
    try:
        reducelab.reduce(*arguments, **options)
    except reducelab.ReducelabError as error:
        return str(error)

def calls_of(action):
    DRIVER.calls.clear()
    action()
    return [call["call"] for call in DRIVER.calls]

def answer(value):
    print(json.dumps(value))
"""


@pytest.fixture
def gpu(standin):
    return lambda code: standin.python(PRELUDE + textwrap.dedent(code))


def test_a_gpuarray_in_pycudas_own_context_is_read_in_place(gpu):
    run = gpu("""
        import pycuda.autoinit, pycuda.gpuarray
        x = pycuda.gpuarray.to_gpu(host)
        assert reducelab.reduce(x) == host.sum()
        assert (reducelab.reduce(x[3:, 1::2], axis=0) == host[3:, 1::2].sum(0)).all()
        assert calls_of(lambda: reducelab.reduce(x)).count("write") == 0
        answer(DRIVER.calls[-1]["context"] == pycuda.autoinit.context.handle)
        del x
    """)
    assert (run.returncode, run.stdout) == (0, "true\n"), run.stderr


def test_strides_and_streams_are_honoured_and_a_repeated_call_only_launches(gpu):
    first, again, waited = gpu("""
        for view in (host[::-1, 5:], host.T, np.broadcast_to(host[7], (3, 200))):
            got = reducelab.reduce(Bare(host, view), ("argmax", "sum"), axis=1)
            np.testing.assert_array_equal(got, (view.argmax(1), view.sum(1)))
        x = Bare(host, stream=77, strides=None)
        first, again = (calls_of(lambda: reducelab.reduce(x)) for _ in range(2))
        answer([first, again, DRIVER.calls[0]["stream"]])
    """).json()
    assert (first[0], first[-1], again, waited) == ("wait", "reduce", ["wait", "reduce"], 77)


def test_threads_share_the_scratch_memory_while_it_grows(gpu):
    assert gpu("""
        from concurrent.futures import ThreadPoolExecutor
        views = [host[k] for k in range(6)] + [host[:rows] for rows in (2, 9, 48)]
        jobs = [(Bare(host, view), view.sum(-1)) for view in views] * 3
        def right(job):
            return np.array_equal(reducelab.reduce(job[0], axis=-1), job[1])
        with ThreadPoolExecutor(4) as pool:
            answer(all(pool.map(right, jobs)))
    """).json()


def test_a_tensor_is_detached_and_its_current_stream_awaited(gpu):
    total, dtype, waited, refused = gpu("""
        import ml_dtypes
        plain = Bare(np.arange(20).astype(ml_dtypes.bfloat16), typestr="<V2", version=2)

        class Tensor:
            is_cuda, device, dtype = True, 0, "torch.bfloat16"
            def __init__(self, requires_grad): self.requires_grad = requires_grad
            def detach(self): return Tensor(False)
            def is_neg(self): return False
            def resolve_neg(self): return self
            @property
            def __cuda_array_interface__(self):
                if self.requires_grad:
                    raise RuntimeError("requires grad")
                return plain.__cuda_array_interface__

        space = types.SimpleNamespace
        cuda = space(current_stream=lambda device: space(cuda_stream=55))
        sys.modules["torch"] = space(Tensor=Tensor, cuda=cuda)
        total = reducelab.reduce(Tensor(True))
        waits = [call["stream"] for call in DRIVER.calls if call["call"] == "wait"]
        Tensor.dtype = "torch.float8_e5m2"
        answer([float(total), total.dtype.name, waits, refusal(Tensor(False))])
    """).json()
    assert (total, dtype, waited) == (190, "bfloat16", [55])
    assert "float8_e5m2" in refused


def test_rows_that_start_mid_sector_get_a_plan_of_their_own(gpu):
    assert gpu("""
        def right(skipped, length):
            view = host.reshape(-1)[skipped:][: 24 * length].reshape(24, length)
            return np.array_equal(reducelab.reduce(Bare(host, view), axis=1), view.sum(1))
        gapped = host[:, 3:190]
        assert (reducelab.reduce(Bare(host, gapped), "argmax", 1) == gapped.argmax(1)).all()
        answer(all(right(skipped, length) for skipped in (0, 1, 4) for length in (8, 10)))
    """).json()


def test_what_cannot_be_read_is_refused(gpu):
    *refusals, empty = gpu("""
        import pycuda.driver as cuda
        x = Bare(host)
        other = cuda.Device(0).make_context()
        memory = cuda.mem_alloc(host.nbytes)
        other.pop()
        answer([
            refusal(Bare(host, mask=x)),
            refusal(Bare(host, typestr="<c8")),
            refusal(Bare(host, typestr="<V2")),
            refusal(Bare(host, typestr=">f4")),
            refusal(x, device="sim"),
            refusal(Bare(host, data=(int(memory), False))),
            reducelab.reduce(Bare(host, shape=(0, 2), data=(0, False)), axis=0).tolist(),
        ])
        other.push()
        memory.free()
        other.detach()
    """).json()
    words = ["masked", "complex64", "void16", "byte order", "on a GPU", "context"]
    assert [word in said for word, said in zip(words, refusals, strict=True)] == [True] * 6
    assert empty == [0, 0]


def test_a_formula_reads_arrays_on_the_card_and_a_repeated_call_only_launches(gpu):
    assert gpu("""
        a, x = Bare(host, host[:, 1:]), Bare(host, host[3, 1:])
        def product(x=x, scale=2.0):
            return reducelab.evaluate("sum(a * x, axis=1) * scale", a=a, x=x, scale=scale)
        right = host[:, 1:] @ host[3, 1:]
        assert (product() == 2 * right).all() and (product(scale=4.0) == 4 * right).all()
        assert (product(host[3, 1:]) == 2 * right).all()
        answer(calls_of(product))
    """).json() == ["reduce"]
