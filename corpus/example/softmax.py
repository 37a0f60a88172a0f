"""Two steps of an online softmax, each with a fault that only some installs show."""

import cutlass.cute as cute
import quack.activation
from cutlass import CUDA_VERSION, Float32
from cutlass._mlir.dialects import nvvm
from cutlass.cutlass_dsl import T, dsl_user_op


@dsl_user_op
def fmax(a, b, *, loc=None, ip=None):
    a, b = Float32(a).ir_value(), Float32(b).ir_value()
    if CUDA_VERSION.major == 12:
        return Float32(nvvm.fmax(T.f32(), a, b, loc=loc, ip=ip))
    return Float32(nvvm.fmax(a, b, loc=loc, ip=ip))


@cute.kernel
def shift_by_maximum(x: Float32, y: Float32):
    top = fmax(x, y)
    x, y = quack.activation.sub_packed_f32x2((x, y), (top, top))
    cute.printf(x + y)


@cute.jit
def launch(x: Float32, y: Float32):
    shift_by_maximum(x, y).launch(grid=(1, 1, 1), block=(32, 1, 1))


def probe():
    cute.compile(launch, Float32(1.0), Float32(2.0))
