//! Twins, witnessed renames and templates, removed modules, and tests of the release.

use super::{NVVM, WIDE, assert_becomes, read, repaired};
use crate::support::check;

const CUTE: &str = "import cutlass.cute as cute\n";
const NEW: &str = "nvidia-cutlass-dsl>=4.6";

/// The repaired file and the generated module, of a project that has no error left.
#[track_caller]
fn adapted(range: &str, code: &str) -> (String, String) {
    let (folder, log) = repaired(&[("requirements.txt", range), ("kernel.py", code)]);
    assert_eq!(check(folder.path(), &[]).findings, [], "{log}");
    (read(folder.path(), "kernel.py"), read(folder.path(), "_dsl_compat.py"))
}

#[track_caller]
fn assert_left(range: &str, code: &str, why: &str) {
    let (folder, log) = repaired(&[("requirements.txt", range), ("kernel.py", code)]);
    assert!(read(folder.path(), "kernel.py") == code && log.contains(why), "{log}");
}

#[test]
fn an_enum_or_a_parameter_gives_way_to_its_twin() {
    for (before, after) in [
        ("nvvm.Tcgen05GroupKind.CTA_1", "nvvm.CTAGroupKind.CTA_1"),
        ("nvvm.ReduxKind.MAX", "nvvm.ReductionKind.MAX"),
        ("nvvm.tcgen05_cp(s, t, d, cta_group=g)", "nvvm.tcgen05_cp(s, t, d, group=g)"),
    ] {
        assert_becomes(NEW, &format!("{NVVM}{before}\n"), &format!("{NVVM}{after}\n"));
    }
    let (_, module) = adapted(WIDE, &format!("{NVVM}nvvm.CTAGroupKind.CTA_1\n"));
    assert!(module.contains("import Tcgen05GroupKind as CTAGroupKind"), "{module}");
    let operands = "k, g, d, a, b, i, e";
    assert_becomes(
        "nvidia-cutlass-dsl>=4.8",
        &format!("{NVVM}nvvm.tcgen05_mma({operands}, write_disable_mask=m)\n"),
        &format!("{NVVM}nvvm.tcgen05_mma({operands}, disable_output_lane=m)\n"),
    );
    // This option took another's place, but is not that one.
    let call = "nvvm.cp_async_bulk_tensor_shared_cluster_global(d, t, c, m, o, use_intrinsic=True)";
    assert_left("nvidia-cutlass-dsl>=4.8", &format!("{NVVM}{call}\n"), "could change the result");
}

#[test]
fn a_deprecated_spelling_serves_the_releases_that_lack_its_successor() {
    let range = "nvidia-cutlass-dsl>=4.3.5";
    let (text, module) = adapted(range, &format!("{CUTE}cute.arch.setmaxregister_increase(8)\n"));
    assert!(
        text.contains("_dsl_compat.setmaxregister_increase(8)")
            && module.contains("import warpgroup_reg_alloc as")
    );
    let (_, module) = adapted(range, "from cutlass.memory import SmemAllocator\nSmemAllocator()\n");
    assert!(module.contains("from cutlass.utils import SmemAllocator"), "{module}");
    // Two enums were merged into this one, and each operation took only its own.
    assert_left(range, &format!("{CUTE}cute.nvgpu.OperandMajorMode.K\n"), "nothing there is known");
}

#[test]
fn the_names_of_the_first_release_are_known() {
    let range = "nvidia-cutlass-dsl==4.1.0";
    for (before, after) in [
        ("cute.arch.mbarrier_init_tx_bytes(p, n)", "cute.arch.mbarrier_arrive_and_expect_tx(p, n)"),
        (
            "cute.nvgpu.cpasync.make_tma_tile_atom(o, g, s, t)",
            "cute.nvgpu.cpasync.make_tiled_tma_atom(o, g, s, t)",
        ),
    ] {
        assert_becomes(range, &format!("{CUTE}{before}\n"), &format!("{CUTE}{after}\n"));
    }
    assert_becomes(
        range,
        "from cutlass.utils.pipeline import PipelineState\nimport cutlass.utils as utils\nutils.Agent.Thread, PipelineState\n",
        "from cutlass.pipeline import PipelineState\nfrom cutlass.pipeline import Agent\nAgent.Thread, PipelineState\n",
    );
    let (_, module) = adapted(
        "nvidia-cutlass-dsl>=4.0,<4.3",
        &format!("{CUTE}cute.arch.mbarrier_init_arrive_cnt(p, n)\n"),
    );
    assert!(module.contains("import mbarrier_init as"), "{module}");
}

#[test]
fn a_vector_element_is_taken_in_a_way_that_every_release_has() {
    let head = "from cutlass._mlir.dialects import vector\n";
    let before = "from cutlass._mlir.dialects import arith, vector\n\
                  vector.extractelement(v, position=arith.constant(t, i + 1), loc=loc)\n\
                  vector.insertelement(\n    x,\n    v,\n    position=arith.constant(t, 0),\n)\n";
    let after = "vector.extract(v, dynamic_position=[], static_position=[i + 1], loc=loc)\n\
                 vector.insert(\n    x,\n    v,\n    dynamic_position=[],\n    static_position=[0],\n)\n";
    assert_becomes(WIDE, before, &format!("{head}{after}"));

    let (text, module) = adapted(WIDE, &format!("{head}vector.insertelement(x, v, position=n)\n"));
    assert!(text.ends_with("_dsl_compat.insertelement(x, v, position=n)\n"), "{text}");
    assert!(module.contains("llvm.insertelement(dest, source, position, **kwargs)"), "{module}");
}

#[test]
fn a_kernels_name_prefix_is_set_before_its_call() {
    let head = format!("{CUTE}@cute.kernel\ndef body(x):\n    pass\n@cute.jit\ndef launch(x):\n");
    let call = "body(x, _name_prefix=name()).launch()";
    assert_becomes(
        NEW,
        &format!("{head}    {call}\n"),
        &format!("{head}    body.set_name_prefix(name())\n    body(x).launch()\n"),
    );
    assert_left(NEW, &format!("{head}    x and {call}\n"), "no line above the call");
}

#[test]
fn a_removed_module_that_is_imported_whole_is_repaired_use_by_use() {
    let range = "nvidia-cutlass-dsl>=4.2,<4.8";
    assert_becomes(
        range,
        "import cutlass\nimport cutlass.utils.ampere_helpers as sm80\nsm80.SMEM_CAPACITY['sm80']\n",
        "import cutlass\ncutlass.utils.get_smem_capacity_in_bytes('sm_80')\n",
    );
    assert_becomes(
        NEW,
        "import cutlass\nimport cutlass.base_dsl._mlir_helpers.arith\ncutlass.base_dsl._mlir_helpers.arith.bitcast(a, b)\n",
        "import cutlass\ncutlass._mlir_helpers.arith.bitcast(a, b)\n",
    );
    let (text, _) =
        adapted(WIDE, "import cutlass.base_dsl._mlir_helpers.arith as a\na.bitcast(x, y)\n");
    assert_eq!(text, "from _dsl_compat import arith as a\na.bitcast(x, y)\n");
    assert_left(
        range,
        "import cutlass.utils.ampere_helpers as sm80\nprint(sm80)\n",
        "nothing there is known",
    );
}

#[test]
fn a_test_of_the_release_goes_once_one_form_serves_its_branches() {
    let head = format!("{NVVM}from cutlass import CUDA_VERSION\ndef f(a, b):\n");
    let (old, new) = ("nvvm.fmax(t(), a, b=b)", "nvvm.fmax(a, b)");
    for body in [
        format!(
            "    if CUDA_VERSION.major == 12:\n        return {old}\n    else:\n        return {new}\n"
        ),
        format!("    if CUDA_VERSION.major == 12:\n        return {old}\n    return {new}\n"),
        format!("    return {old} if CUDA_VERSION.major == 12 else {new}\n"),
        format!(
            "    if CUDA_VERSION.major == 13: return {new}\n    elif CUDA_VERSION.major == 12: return {old}\n    else: raise ValueError\n"
        ),
    ] {
        let code = format!("{head}{body}");
        assert_eq!(
            adapted(WIDE, &code).0,
            "import _dsl_compat\ndef f(a, b):\n    return _dsl_compat.fmax(t(), a, b=b)\n"
        );
        assert_becomes(NEW, &code, &format!("{NVVM}def f(a, b):\n    return {new}\n"));
    }
    assert_becomes(
        WIDE,
        &format!(
            "import cutlass\n{CUTE}if cutlass.__version__ >= '4.7':\n    # Kept.\n    x = cute.make_rmem_tensor(s, t)  # too\nelse:\n    x = cute.make_fragment(s, t)\n"
        ),
        &format!("{CUTE}# Kept.\nx = cute.make_rmem_tensor(s, t)  # too\n"),
    );
}

#[test]
fn a_test_whose_branches_differ_stays() {
    let head = format!("{NVVM}from cutlass import CUDA_VERSION\ndef f(a, b):\n");
    for (test, other) in [
        ("CUDA_VERSION.major == 12", "nvvm.fmax(b, a)"),
        ("CUDA_VERSION.major == 12", "nvvm.fmax(a, b, nan=True)"),
        ("CUDA_VERSION.major == 12", "nvvm.fmin(a, b)"),
        ("(major := CUDA_VERSION.major) == 12", "nvvm.fmax(a, b)"),
    ] {
        let code = format!(
            "{head}    if {test}:\n        return nvvm.fmax(t, a, b)\n    else:\n        return {other}\n"
        );
        let (text, _) = adapted(WIDE, &code);
        assert!(text.contains(test) && text.contains(other), "{text}");
    }
}

#[test]
fn a_test_that_also_checks_the_arguments_stays() {
    let code = format!(
        "{NVVM}from cutlass import CUDA_VERSION\ndef f(a, b):\n    if a is None:\n        raise ValueError\n    \
         elif CUDA_VERSION.major == 12:\n        return nvvm.fmax(t, a, b)\n    else:\n        return nvvm.fmax(a, b)\n"
    );
    assert!(adapted(WIDE, &code).0.contains("raise ValueError"));
}

#[test]
fn range_constexpr_becomes_range_only_where_python_runs_the_loop() {
    let code = |marker: &str| {
        format!(
            "import cutlass\nfrom cutlass import cute\n@cute.jit\ndef traced(x):\n    \
             for i in cutlass.range_constexpr(2):\n        \
             offsets = [k * x for k in {marker}(1, 4)]\n\
             def plain(x):\n    for i in {marker}(2):\n        cute.printf(x)\n"
        )
    };
    assert_becomes(WIDE, &code("cutlass.range_constexpr"), &code("range"));

    let aliased = "import cutlass\nfrom cutlass import cute\nunrolled = cutlass.range_constexpr\n\
        @cute.jit\ndef traced(x):\n    for i in unrolled(2):\n        cute.printf(x)\n";
    let shadowed = format!("from cutlass import range\n{}", code("cutlass.range_constexpr"));
    for code in [aliased, &shadowed] {
        let (folder, log) = repaired(&[("kernel.py", code)]);
        assert_eq!(read(folder.path(), "kernel.py"), code, "{log}");
    }
}
