"""Arrays reach the library uncopied by either protocol, and a wrong one is refused by name."""

import array
import ctypes
import sys

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import toksieve as ts

DTYPES = [np.float32, np.float16, ml_dtypes.bfloat16]
EVEN = np.array([0x55555555], dtype=np.int32)
capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Versioned:
    """Offers DLPack alone, as PyTorch does."""

    def __init__(self, values):
        self.values = values

    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)


class Unversioned(Versioned):
    """A producer from before DLPack 1.0."""

    def __dlpack__(self):
        return self.values.__dlpack__()


class Relabelled(Versioned):
    """NumPy's tensor with one byte of its header changed, for what NumPy cannot export."""

    DEVICE_TYPE, TYPE_CODE = 8, 20

    def __init__(self, values, offset, byte):
        self.values, self.offset, self.byte = values, offset, byte

    def __dlpack__(self):
        capsule = self.values.__dlpack__()
        address = capsule_pointer(capsule, b"dltensor") + self.offset
        ctypes.c_uint8.from_address(address).value = self.byte
        return capsule


def wrappers(dtype):
    if dtype is ml_dtypes.bfloat16:
        return [np.asarray, lambda x: Relabelled(x.view(np.uint16), Relabelled.TYPE_CODE, 4)]
    return [np.asarray, memoryview, Versioned, Unversioned]


def pack(allowed):
    padding = [(0, 0)] * (allowed.ndim - 1) + [(0, -allowed.shape[-1] % 32)]
    return np.packbits(np.pad(allowed, padding), axis=-1, bitorder="little").view(np.int32)


@pytest.mark.parametrize("dtype", DTYPES)
@given(rows=st.integers(1, 4), width=st.integers(1, 100), step=st.sampled_from([1, 2, -1]))
def test_strided_rows_are_masked_in_place(dtype, rows, width, step):
    random = np.random.default_rng(width)
    for wrap in wrappers(dtype):
        whole = random.normal(size=(rows * 2, width + 3)).astype(dtype)
        wanted = whole.copy()
        window = np.s_[::step, 1 : width + 1]
        allowed = random.random(whole[window].shape) < 0.5
        wanted[window][~allowed] = -np.inf
        ts.apply_mask(wrap(whole[window]), pack(allowed))
        assert whole.tobytes() == wanted.tobytes()


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_and_protocol_samples(dtype):
    logits = np.array([-1, 9, 0.5, 7, 2], dtype=dtype)
    for wrap in wrappers(dtype):
        assert ts.Sampler(temperature=0).sample(wrap(logits)) == 1
        assert ts.Sampler(temperature=0).sample(wrap(logits[None]), Versioned(EVEN)) == 4


def test_one_mask_serves_every_row_and_leading_axes_fold():
    logits = np.zeros((2, 3, 4), dtype=np.float32)
    ts.apply_mask(logits, EVEN)
    assert (logits == [0, -np.inf, 0, -np.inf]).all()


def test_the_additive_form():
    out = np.ones(3, dtype=np.float16)
    ts.additive_mask(out, EVEN)
    assert out.tolist() == [0, -np.inf, 0]
    ts.additive_mask(out=out, mask=EVEN, forbidden=-100)
    assert out.tolist() == [0, -100, 0]


@pytest.mark.parametrize(
    "make",
    [
        lambda: np.zeros(9, dtype=np.int32),
        lambda: np.zeros((1, 9), dtype=np.uint32),
        lambda: np.zeros((3, 9), dtype=np.int32)[1],
        lambda: array.array("I", [0] * 9),
        lambda: (ctypes.c_int32 * 9)(),
        lambda: memoryview(bytearray(36)).cast("i"),
    ],
)
def test_any_int32_buffer_is_a_mask(byte_vocab, make):
    mask = make()
    assert ts.Matcher(ts.Grammar.regex(byte_vocab, "!")).fill(mask)
    assert np.asarray(mask).ravel().tolist() == [0, 2, 0, 0, 0, 0, 0, 0, 0]


def test_an_empty_mask_allows_nothing():
    for empty in (np.zeros(0, dtype=np.int32), array.array("i")):
        with pytest.raises(ts.NoChoiceError):
            ts.Sampler().sample(np.zeros(3, dtype=np.float32), empty)


def read_only(values):
    values.flags.writeable = False
    return values


def zeros(*shape):
    return np.zeros(shape, dtype=np.float32)


@pytest.mark.parametrize(
    ("logits", "mask", "message"),
    [
        (np.zeros(4), EVEN, "logits must hold float32, float16 or bfloat16, not float64"),
        (np.zeros(4, dtype=">f4"), EVEN, "logits must hold .* not >f4"),
        (np.zeros(4, dtype=np.int16), EVEN, "logits must hold .* not int16"),
        (np.zeros(4, dtype="M8[s]"), EVEN, "logits must hold .* not datetime64"),
        (np.zeros(4, dtype=ml_dtypes.float8_e5m2), EVEN, "logits must hold .* not float8_e5m2"),
        (Versioned(np.zeros(4)), EVEN, "logits must hold float32"),
        (zeros(4), EVEN.astype(np.int64), "mask must hold int32 or uint32, not int64"),
        (zeros(4), zeros(1), "mask must hold int32 or uint32, not float32"),
        (zeros(4), bytearray(4), "mask must hold int32 or uint32, not format 'B'"),
        (read_only(zeros(4)), EVEN, "logits is read-only"),
        (Versioned(read_only(zeros(4))), EVEN, "logits is read-only"),
        (Unversioned(read_only(zeros(4))), EVEN, "logits cannot be shared: .*readonly"),
        (zeros(8)[::2], EVEN, "logits must be contiguous along its last axis, but steps by 8"),
        (Versioned(zeros(4, 4).T), EVEN, "logits must be contiguous"),
        (zeros(4), np.zeros(4, dtype=np.int32)[::-1], "mask must be contiguous"),
        (zeros(2, 3, 4)[:, :2], EVEN, "logits must have evenly spaced"),
        (memoryview(bytearray(17))[1:].cast("f"), EVEN, "logits must be aligned to 4 bytes"),
        (zeros(), EVEN, "logits must have 1 to 8 axes, not 0"),
        (zeros(*[1] * 9), EVEN, "logits must have 1 to 8 axes, not 9"),
        (zeros(3, 4), np.zeros((2, 1), dtype=np.int32), "one for each of 3, not 2"),
        (Relabelled(zeros(4), Relabelled.DEVICE_TYPE, 2), EVEN, "logits must be in CPU memory"),
    ],
)
def test_a_wrong_array_is_refused_by_name(logits, mask, message):
    with pytest.raises(ts.ArgumentError, match=message):
        ts.apply_mask(logits, mask)


def test_what_is_no_array_is_a_type_error():
    with pytest.raises(TypeError, match=r"logits must be an array .* not <class 'list'>"):
        ts.Sampler().sample([1.0, 2.0])


def test_a_sampler_takes_one_row_which_may_be_read_only():
    assert ts.Sampler(temperature=0).sample(read_only(zeros(1, 4)), read_only(EVEN.copy())) == 0
    with pytest.raises(ts.ArgumentError, match="logits must be one row, not 2"):
        ts.Sampler().sample(zeros(2, 4))


def test_a_bad_mask_leaves_the_matcher_usable(byte_vocab):
    matcher = ts.Matcher(ts.Grammar.regex(byte_vocab, "a"))
    for mask in (np.zeros(8, np.int32), read_only(np.zeros(9, np.int32)), zeros(9)):
        with pytest.raises(ts.ArgumentError, match="mask"):
            matcher.fill(mask)
    assert matcher.fill(byte_vocab.new_mask()) and matcher.accept(ord("a"))


@pytest.mark.parametrize("wrap", [np.asarray, Versioned, Unversioned])
def test_arrays_are_let_go_on_success_and_on_failure(wrap):
    logits, mask, wrong = zeros(4), EVEN.copy(), np.zeros(4, dtype=np.int16)
    before = [sys.getrefcount(x) for x in (logits, mask, wrong)]
    ts.apply_mask(wrap(logits), wrap(mask))
    ts.Sampler().sample(wrap(logits), wrap(mask))
    for call in (ts.apply_mask, ts.Sampler().sample):
        with pytest.raises(ts.ArgumentError):
            call(wrap(logits), wrap(wrong))
    assert [sys.getrefcount(x) for x in (logits, mask, wrong)] == before
