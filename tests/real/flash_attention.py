"""Compiles flash-attn-4's forward and backward kernels with no GPU, and hashes each cubin.

The arguments are the folder that holds it and, optionally, into how many parts the keys are split.
"""

import hashlib
import os
import sys
import tempfile

sys.path.insert(0, sys.argv[1])
del os.environ["CUTE_DSL_DRYRUN"]
os.environ.update(
    CUTE_DSL_KEEP_CUBIN="1",
    CUTE_DSL_DUMP_DIR=tempfile.mkdtemp(),
    CUTE_DSL_NO_CACHE="1",
    CUTE_DSL_DISABLE_FILE_CACHING="1",
    QUACK_CACHE_ENABLED="0",
    FLASH_ATTENTION_ARCH="sm_100a",
    FLASH_ATTENTION_NUM_SMS="132",
    FLASH_ATTENTION_CUTE_DSL_CACHE_ENABLED="0",
)

import torch
from cutlass.base_dsl.compiler import CompileCallable
from flash_attn.cute.interface import _flash_attn_bwd, _flash_attn_fwd
from torch._subclasses.fake_tensor import FakeTensorMode

compile_for_real = CompileCallable._compile


def compile_and_report(*args, **kwargs):
    compiled = compile_for_real(*args, **kwargs)
    print("cubin", hashlib.sha256(compiled.__cubin__).hexdigest())
    return compiled


CompileCallable._compile = compile_and_report
with FakeTensorMode():
    q, k, v = (torch.empty(1, 1024, 4, 128, dtype=torch.bfloat16, device="cuda") for _ in range(3))
    splits = int(sys.argv[2]) if sys.argv[2:] else 1
    out, lse, *_ = _flash_attn_fwd(q, k, v, causal=True, return_lse=True, num_splits=splits)
    _flash_attn_bwd(q, k, v, out, torch.empty_like(out), lse, causal=True)
