"""The test device computes what the PTX manual says."""

import ml_dtypes
import numpy
import pytest
from raw_kernels import run

# The result is %r0, %h0 or %d0, whichever the last instruction writes.
SCALARS = [
    ("mul.hi.s32 %r0, -2, 0x40000000", 0xFFFFFFFF),
    ("mul.hi.u64 %d0, -1, -1", 2**64 - 2),
    ("mul.wide.s32 %d0, 0xffffffff, 3", 2**64 - 3),
    ("div.s32 %r0, -7, 2", 2**32 - 3),
    ("rem.s32 %r0, -7, 2", 2**32 - 1),
    ("min.u16 %h0, -1, 7", 7),
    ("shr.s32 %r0, 0x80000000, 40", 0xFFFFFFFF),
    ("shl.b32 %r0, 1, 32", 0),
    ("shf.l.wrap.b32 %r0, 0x80000000, 1, 33", 3),
    ("shf.r.clamp.b32 %r0, 5, 9, 40", 9),
    ("bfe.s32 %r0, 0xf0, 4, 4", 0xFFFFFFFF),
    ("bfe.u64 %d0, -1, 60, 10", 15),
    ("bfi.b32 %r0, 0x15, 0xfff, 4, 4", 0xF5F),
    ("prmt.b32 %r0, 0x33221180, 0x77665544, 0x8740", 0xFF774480),
    ("clz.b64 %r0, 1", 63),
    ("brev.b32 %r0, 6", 0x60000000),
    ("bfind.shiftamt.u32 %r0, 8", 28),
    ("add.cc.u32 %r1, -1, 1; addc.u32 %r0, 5, 0", 6),
    ("sub.cc.u32 %r1, 0, 1; subc.u32 %r0, 5, 0", 4),
    ("mad.lo.cc.u32 %r1, -1, -1, -1; madc.hi.u32 %r0, -1, -1, 0", 0xFFFFFFFF),
    ("cvt.s32.s8 %r0, 0x180", 0xFFFFFF80),
    ("cvt.rz.f32.s32 %r0, 0x7fffffff", 0x4EFFFFFF),
    ("cvt.rn.f32.u64 %r0, -1", 0x5F800000),
    ("cvt.rzi.s32.f32 %r0, 0f7f800000", 0x7FFFFFFF),
    ("cvt.rzi.u16.f32 %h0, 0fbf800000", 0),
    ("cvt.rzi.s32.f32 %r0, 0f7fc00000", 0),
    ("cvt.rzi.s64.f32 %d0, 0f7fc00000", 2**63),
    ("cvt.rni.f32.f32 %r0, 0f40200000", 0x40000000),
    ("cvt.rz.f16.f32 %h0, 0f7f000000", 0x7BFF),
    ("cvt.rp.f32.f64 %r0, 0d0000000000000001", 1),
    ("cvt.rna.tf32.f32 %r0, 0f3f801000", 0x3F802000),
    ("cvt.rn.bf16x2.f32 %r0, 0f3f800000, 0f40000000", 0x3F804000),
    ("add.rp.f32 %r0, 0f3f800000, 0f00000001", 0x3F800001),
    ("add.rp.ftz.f32 %r0, 0f3f800000, 0f00000001", 0x3F800000),
    ("div.rz.f32 %r0, 0f3f800000, 0f40400000", 0x3EAAAAAA),
    ("fma.rn.f32 %r0, 0f3f800001, 0f3f7ffffe, 0fbf800000", 0xA8800000),
    ("add.rn.f16x2 %r0, 0x3c004000, 0x3c004000", 0x40004400),
    ("min.f32 %r0, 0f00000000, 0f80000000", 0x80000000),
    ("max.f32 %r0, 0f7fc00000, 0f3f800000", 0x3F800000),
    ("max.NaN.f32 %r0, 0f7fc00000, 0f3f800000", 0x7FFFFFFF),
    ("copysign.f32 %r0, 0fbf800000, 0f40000000", 0xC0000000),
    ("rcp.approx.ftz.f64 %d0, 0d4008000000000000", 0x3FD5555500000000),
    ("setp.ne.f32 %p0, 0f7fc00000, 0f00000000; selp.u32 %r0, 1, 0, %p0", 0),
    ("setp.geu.f32 %p0, 0f7fc00000, 0f00000000; selp.u32 %r0, 1, 0, %p0", 1),
    ("mov.b32 {%h1, %h2}, 0x12345678; mov.b32 %r0, {%h2, %h1}", 0x56781234),
]


@pytest.mark.parametrize(("code", "expected"), SCALARS)
def test_scalar_instruction(emulator, code, expected):
    register = code.split(";")[-1].split()[1].rstrip(",")
    bits = {"%h0": 16, "%r0": 32, "%d0": 64}[register]
    body = f"{code}; st.global.b{bits} [%out], {register};"
    assert run(emulator, body, dtype=f"uint{bits}") == expected


@pytest.mark.parametrize(("name", "dtype"), [("f16", "float16"), ("bf16", ml_dtypes.bfloat16)])
def test_narrow_floats_round_as_numpy_does(emulator, name, dtype):
    rng = numpy.random.default_rng(0)
    bits = rng.integers(0, 2**32, 1024, "uint32")
    # Half of them are ties, or exact.
    bits[::2] &= 0xFFFFF000 if name == "f16" else 0xFFFF8000
    body = f"""mad.wide.u32 %d0, %t, 4, %in; ld.global.b32 %r0, [%d0];
        cvt.rn.{name}.f32 %h0, %r0; cvt.f32.{name} %r0, %h0; st.global.b32 [%mine], %r0;"""
    with numpy.errstate(all="ignore"):
        expected = bits.view("float32").astype(dtype).astype("float32")
    actual = run(emulator, body, bits, threads=1024, dtype="float32")
    numpy.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("shfl.sync.up.b32 %r0, %t, 2, 0, -1", lambda t: t - 2 if t % 32 >= 2 else t),
        ("shfl.sync.down.b32 %r0, %t, 3, 0x181f, -1", lambda t: t + 3 if t % 8 < 5 else t),
        ("shfl.sync.bfly.b32 %r0, %t, 5, 31, -1", lambda t: t ^ 5),
        ("shfl.sync.idx.b32 %r0, %t, 3, 0x101f, -1", lambda t: t // 16 * 16 + 3),
        (
            "shfl.sync.down.b32 %r1|%p0, %t, 30, 31, -1; selp.u32 %r0, 1, 0, %p0",
            lambda t: t % 32 < 2,
        ),
        (
            "setp.lt.u32 %p0, %t, 35; vote.sync.ballot.b32 %r0, %p0, -1",
            lambda t: 7 if t >= 32 else 2**32 - 1,
        ),
        ("shr.u32 %r1, %t, 2; match.any.sync.b32 %r0, %r1, -1", lambda t: 15 << t % 32 // 4 * 4),
        ("atom.global.add.u32 %r0, [%in], 2", lambda t: 2 * t),
        ("atom.cas.b32 %r0, [%in], %t, 9", lambda t: 9 if t else 0),
    ],
)
def test_exchange_between_threads(emulator, code, expected):
    result = run(emulator, code + "; st.global.u32 [%mine], %r0;", threads=64)
    assert result.tolist() == [expected(t) for t in range(64)]


def test_a_call_passes_values_and_pointers_to_local_memory(emulator):
    declarations = """.global .u32 table[3] = {10, 20};
    .func (.param .b32 result) callee(.param .b64 pointer) {
        .reg .b64 %d0; .reg .b32 %r<2>;
        ld.param.u64 %d0, [pointer]; st.u32 [%d0], 7;
        ld.global.u32 %r0, [table+4]; mov.u32 %r1, %tid.x; add.u32 %r0, %r0, %r1;
        st.param.b32 [result+0], %r0; ret;
    }"""
    body = """.local .u32 x; cvta.local.u64 %d0, x;
    { .param .b64 a; .param .b32 b; st.param.b64 [a+0], %d0;
      call.uni (b), callee, (a); ld.param.b32 %r0, [b+0]; }
    ld.local.u32 %r1, [x]; add.u32 %r0, %r0, %r1; st.global.u32 [%mine], %r0;"""
    assert run(emulator, body, threads=2, declarations=declarations).tolist() == [27, 28]


GROUP, MEMBER = numpy.divmod(numpy.arange(32), 4)


@pytest.mark.parametrize("transposed", [False, True])
def test_ldmatrix_gives_each_lane_its_pair(emulator, transposed):
    matrices = numpy.arange(256, dtype="uint16").reshape(4, 8, 8)
    body = f"""mad.wide.u32 %d0, %t, 16, %in; mov.u32 %r8, tile; mad.lo.u32 %r8, %t, 16, %r8;
        cp.async.cg.shared.global [%r8], [%d0], 16; cp.async.wait_all;
        ldmatrix.sync.aligned.m8n8.x4{".trans" * transposed}.shared.b16 {{%r0,%r1,%r2,%r3}}, [%r8];
        mad.wide.u32 %d0, %t, 16, %out; st.global.v4.b32 [%d0], {{%r0,%r1,%r2,%r3}};"""
    tile = ".shared .align 16 .b8 tile[512];"
    result = run(
        emulator, body, matrices, threads=32, shape=(32, 4, 2), dtype="uint16", declarations=tile
    )
    expected = matrices.swapaxes(1, 2) if transposed else matrices
    numpy.testing.assert_array_equal(result.swapaxes(0, 1).reshape(4, 8, 8), expected)


@pytest.mark.parametrize(
    ("name", "dtype"), [("f16", "float16"), ("bf16", ml_dtypes.bfloat16), ("tf32", "float32")]
)
def test_mma_multiplies_fragments(emulator, name, dtype):
    depth = 8 if name == "tf32" else 16
    rng = numpy.random.default_rng(0)
    a, b, c = (rng.integers(-9, 9, shape) for shape in [(16, depth), (depth, 8), (16, 8)])
    if name == "tf32":
        of_a = [a[GROUP + 8 * (i % 2), MEMBER + 4 * (i >= 2)] for i in range(4)]
        of_b = [b[MEMBER + 4 * i, GROUP] for i in range(2)]
    else:
        of_a = [a[GROUP + 8 * (i % 4 >= 2), 2 * MEMBER + i % 2 + 8 * (i >= 4)] for i in range(8)]
        of_b = [b[2 * MEMBER + i % 2 + 8 * (i >= 2), GROUP] for i in range(4)]

    def of_sums(sums):
        return [sums[GROUP + 8 * (i >= 2), 2 * MEMBER + i % 2] for i in range(4)]

    parts = [(of_a + of_b, dtype), (of_sums(c), "float32")]
    words = numpy.hstack([numpy.stack(p, 1).astype(kind).view("uint32") for p, kind in parts])
    loads = "".join(f"ld.global.b32 %r{n}, [%d0+{4 * n}];" for n in range(10))
    body = f"""mad.wide.u32 %d0, %t, 40, %in; {loads}
        mma.sync.aligned.m16n8k{depth}.row.col.f32.{name}.{name}.f32
            {{%r6,%r7,%r8,%r9}}, {{%r0,%r1,%r2,%r3}}, {{%r4,%r5}}, {{%r6,%r7,%r8,%r9}};
        mad.wide.u32 %d0, %t, 16, %out; st.global.v4.b32 [%d0], {{%r6,%r7,%r8,%r9}};"""
    result = run(emulator, body, words, threads=32, shape=(32, 4), dtype="float32")
    numpy.testing.assert_array_equal(result.T, of_sums(a @ b + c))
