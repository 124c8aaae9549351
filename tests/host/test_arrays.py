import gc
import weakref

import ml_dtypes
import numpy as np
import pytest
from numpy.lib.array_utils import byte_bounds

from lanewise.errors import UnsupportedError, UsageError
from lanewise.host import dlpack
from lanewise.host.arrays import buffer_of, to_numpy


class Producer:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


class OldProducer(Producer):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


@pytest.mark.parametrize("wrap", [lambda array: array, Producer, OldProducer])
@pytest.mark.parametrize("index", [np.s_[...], np.s_[1:3], np.s_[::-1, ::2], np.s_[:, 2:3], np.s_[1, 1, ...]])
def test_a_buffer_spans_the_bytes_that_the_array_touches(wrap, index):
    array = np.arange(20, dtype=np.float32).reshape(4, 5)[index]
    found = buffer_of(wrap(array))
    assert (found.start, found.start + found.nbytes) == byte_bounds(array)
    assert (found.address, found.contiguous) == (array.ctypes.data, array.flags.c_contiguous)
    assert (found.writable, found.device) == (True, "cpu")
    viewed = to_numpy(wrap(array))
    np.testing.assert_array_equal(viewed, array, strict=True)
    assert np.shares_memory(viewed, array)


@pytest.mark.parametrize("wrap", [lambda array: array, Producer])
def test_read_only_and_empty_arrays(wrap):
    assert not buffer_of(wrap(np.frombuffer(b"abcd", np.uint8))).writable
    assert buffer_of(wrap(np.zeros((3, 4))[:0, ::2])).nbytes == 0


def test_ml_dtypes_arrays_are_arrays_and_numbers_are_not():
    assert buffer_of(np.zeros(7, ml_dtypes.bfloat16)).nbytes == 14
    assert [buffer_of(thing) for thing in (1, 2.0, np.float32(1), [1], None, np.ndarray)] == [None] * 6
    with pytest.raises(UsageError, match="objects"):
        buffer_of(np.array([None]))


@pytest.mark.parametrize("hold", [buffer_of, to_numpy])
def test_the_memory_lives_as_long_as_its_holder_and_no_longer(hold):
    producer = Producer(np.zeros(4))
    alive, holder = weakref.ref(producer.array), hold(producer)
    producer.array = None
    assert alive() is not None
    del holder
    gc.collect()
    assert alive() is None


def test_cuda_memory_is_described_but_never_read():
    class OnCuda(OldProducer):
        def __dlpack__(self, stream=None):
            capsule = self.array.__dlpack__()
            dlpack._Tensor.from_address(dlpack._capsule_pointer(capsule, b"dltensor")).device_type = 2
            return capsule

    assert buffer_of(OnCuda(np.zeros(1))).device == "cuda"
    with pytest.raises(UnsupportedError, match="CUDA"):
        to_numpy(OnCuda(np.zeros(1)))
