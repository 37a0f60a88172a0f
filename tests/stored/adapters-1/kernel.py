import cutlass.cute as cute

import _dsl_compat


@cute.jit
def traced(a, b):
    return _dsl_compat.fmin(a, b)


def plain(t, a, b, c, d):
    _dsl_compat.sub_packed_f32x2(a, b)
    _dsl_compat.cvt_packfloat_f32(a, b, c, d)
    _dsl_compat.fma_packed_f32x2(t, a, b, c)
    _dsl_compat.IfOp(a, hasElse=True)
