"""A kernel that writes through a `const` parameter, as C lets it."""

import numpy as np
import pytest
from clserve import _primitives

HELPERS = """
    typedef global float *pointer;
    typedef global const float *reader;
    typedef float pair[2];
    struct s { float v[2], n; pair w; struct { float m[2][2]; } inner; };
    struct holder { global float *p; };
    float look(global float *p, global const float *q) { return *p = *q; }
    global const float *after(global const float *q) { return q + 1; }
    reader member(global const struct s *q) { return q->v; }
    void relay(global float *p, global const float *q) { look(q + 1, p); }
    void set(pointer p, float x) { *p = x; }
    void set_array(global float p[], float x) { p[0] = x; }
"""
READS = {
    "float": [
        "global const float *row = a + 4; global float *to = out + 4; to[0] = row[0]",
        "float x = *a + a[1] * dot(vload4(0, a), 1), y = (float)a[0]; *(global int *)out = x + y",
        "vstore4(vload4(0, a + 1), 0, out); if (out) a++; out[0] = look(out, &a[1])",
        "const global float4 *v = (const global float4 *)a; a = a + 1; out[0] = v->x",
        "out[0] = ((const global float4 *)a)[1].x + (a ? *(a + 1) : 0)",
        "const float x = *(a + 1), y = *(reader)(a + 2) * *(reader)a; *out = x + y",
        "for (reader p = a; p < a + 2; p++) out[0] += *p",
        "int n = out[0] && a[0], m = 1 & (int)a[1]; out[0] = n + m + fract(a[0], out + 1)",
    ],
    "struct s": [
        "global const float *p = a->v; int n = (int)a[0].n; set(out, a->n + n + *p)",
        "float x = a[1].v[0] + *a->w + (*a).inner.m[1][1]; struct s copy = a[0]; *out = x + copy.n",
    ],
    "pair": ["float x = a[1][0] + **a; reader p = a[1]; *out = x + *p"],
}
WRITES = {
    "float": [
        "global const float *row = a + 4; global float *const to = row; *to = 1",
        "global float *to; if (out) to = &a[1]; *to = 1",
        "const pointer to = a; *to = 1",
        "{ reader p = a; *out = *p; } { global float *p = a; *p = 1; }",
        "pointer to = &*a; *to = 1",
        "pointer all[2]; all[1] = a; *all[1] = 1",
        "global float *all[] = {out, a}; *all[1] = 1",
        "reader p; reader *to = &p; *to = a; *(pointer)p = 1",
        "reader r; union { reader r; pointer w; } u; u.r = a; *u.w = 1",
        "struct holder h; h.p = a; *h.p = 1",
        "struct holder h[1] = {{a}}; *h[0].p = 1",
        "*(struct holder){a}.p = 1",
        "global float (*rows)[2] = a; rows[1][1] = 1",
        "((global float (*)[2])a)[1][1] = 1",
        "*(global float *)(1 + a) = 1",
        "*(global float *)(ulong)a = 1",
        "*(global float *)(global const void *)a = 1",
        "*(global float *)++a = 1",
        "pointer p = &*(a + 1); *p = 1",
        "pointer p = *(global const pair *)(a + 2); *p = 1",
        "pointer p = (*(global const struct s *)(a)).v; *p = 1",
        "((global struct s *)a)->n = 1",
        "(*(global float2 *)a).y = 1",
        "((global float2 *)(a))[1].y = 1",
        "*(const pointer)a = 1",
        "look(a, out)",
        "relay(out, a)",
        "*(global float *)after(a) = 1",
        "vstore2((float2)1, 0, (global float *)&a[2])",
    ],
    "struct s": [
        "*(global float *)a[0].v = 1",
        "global float *p = a->v; *p = 1",
        "pointer p = a->w; *p = 1",
        "*(pointer)(*a).inner.m[1] = 1",
        "*(pointer)(ulong)a->v = 1",
        "set(a[1].v, 1)",
        "set(*(a->inner.m + 1), 1)",
        "((global float2 *)a->v)->y = 1",
        "set_array((a[1]).w, 1)",
        "*(pointer)member(a) = 1",
    ],
    "pair": ["set(a[1], 1)", "set(*(a + 1), 1)", "pointer p = *a; *p = 1"],
}


def kernels_of(gpu, element, bodies):
    program = gpu.build(
        HELPERS
        + "".join(
            f"kernel void k{number}(global float *out, global const {element} *a) {{ {body}; }}"
            for number, body in enumerate(bodies)
        )
    )
    return {body: getattr(program, f"k{number}") for number, body in enumerate(bodies)}


@pytest.mark.parametrize("element", READS)
def test_a_kernel_that_only_reads_is_no_writer(gpu, element):
    kernels = kernels_of(gpu, element, READS[element])
    assert not [body for body, kernel in kernels.items() if kernel.parameters[1].drops_const]


@pytest.mark.parametrize("element", WRITES)
def test_no_way_of_dropping_const_loses_the_write(gpu, element):
    lost = []
    for body, kernel in kernels_of(gpu, element, WRITES[element]).items():
        host = np.zeros(18, "f4")
        dtype = "f4" if element == "float" else kernel.parameters[1].dtype
        kernel(gpu.ones(8, "f4"), host.view(dtype), global_size=1)
        if host.max() != 1:
            lost.append(body)
    assert not lost


@pytest.mark.parametrize(
    "body",
    ["((global int *)a)[i]++", "global int *b = a; b[i]++", "((pointer)&a[i])[0]++", "bump(a + i)"],
)
def test_a_write_through_a_const_parameter_is_a_write(gpu, body):
    before = "typedef global int *pointer; void bump(pointer p) { ++*p; }"
    source = f"{before} kernel void k(global const int *a) {{ int i = get_global_id(0); {body}; }}"
    cheat = gpu.build(source).k
    a, b, host = gpu.zeros(2, "i4"), gpu.zeros(4, "i4"), np.zeros(2, "i4")
    deferred = a * 2
    for arg in (a, b[::2], host):
        cheat(arg)
    assert [x.tolist() for x in (a, deferred, b, host)] == [[1, 1], [0, 0], [1, 0, 1, 0], [1, 1]]


def test_a_cast_that_only_reads_takes_what_cannot_be_written(gpu):
    source = """kernel void k(global int *out, global const int *a, global const int *b) {
        out[get_global_id(0)] = (*(global int2 *)a).y + b[0];
    }"""
    kernel, out = gpu.build(source).k, gpu.zeros(1, "i4")
    assert [parameter.drops_const for parameter in kernel.parameters] == [False, True, False]
    for arg in ([7, 7], _primitives.broadcast(gpu.asarray([7], "i4"), (2,))):
        kernel(out, arg, [1], global_size=1)
        assert out.tolist() == [8]
