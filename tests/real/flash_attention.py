"""Compiles flash-attn-4's forward and backward kernels with no GPU, and hashes each cubin.

The argument is the folder that holds it. With a second one, `split` or `paged`, it compiles only a
forward kernel that splits the keys within a window, and that in the second case reads small pages.
"""

import hashlib
import os
import sys
import tempfile
from types import SimpleNamespace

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
    if not sys.argv[2:]:
        out, lse, *_ = _flash_attn_fwd(q, k, v, causal=True, return_lse=True)
        _flash_attn_bwd(q, k, v, out, torch.empty_like(out), lse, causal=True)
    else:
        # The early releases ask for the stream even in fake mode.
        torch.cuda.current_stream = lambda: SimpleNamespace(cuda_stream=0)
        options = {"num_splits": 2, "window_size_left": 128, "window_size_right": 0, "_arch": 100}
        if sys.argv[2] == "paged":
            k, v = (one.view(16, 64, 4, 128) for one in (k, v))
            options["page_table"] = torch.empty(1, 16, dtype=torch.int32, device="cuda")
        _flash_attn_fwd(q, k, v, **options)
