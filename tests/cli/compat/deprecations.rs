//! `compat --deprecated`

use super::{WIDE, read, repaired, repaired_with};
use crate::support::{check, project, run};

const FLAG: &[&str] = &["--deprecated"];
const CUTE: &str = "import cutlass.cute as cute\n";
const MMA: &str = "from cutlass.utils.blackwell_helpers import make_trivial_tiled_mma as make\n";

#[track_caller]
fn rewritten(range: &str, code: &str) -> String {
    let range = format!("nvidia-cutlass-dsl{range}");
    let (folder, log) = repaired_with(FLAG, &[("requirements.txt", &range), ("kernel.py", code)]);
    assert_eq!(check(folder.path(), &[]).findings, [], "{log}");
    read(folder.path(), "kernel.py")
}

#[test]
fn they_are_repaired_only_when_asked_for_or_made_errors() {
    let code = format!("{CUTE}cute.arch.warpgroup_reg_alloc(8)\n");
    let expected = format!("{CUTE}cute.arch.setmaxregister_increase(8)\n");
    assert_eq!(read(repaired(&[("kernel.py", &code)]).0.path(), "kernel.py"), code);
    assert_eq!(rewritten(">=4.4.1", &code), expected);
    let settings = ("pyproject.toml", "[tool.dslcheck.rules]\ndeprecated = 'error'\n");
    assert_eq!(read(repaired(&[settings, ("kernel.py", &code)]).0.path(), "kernel.py"), expected);
}

#[test]
fn a_name_is_replaced_where_it_is_spelled() {
    assert_eq!(
        rewritten(
            ">=4.8",
            "from cutlass.utils import HardwareInfo, LayoutEnum, SmemAllocator\nSmemAllocator(), LayoutEnum, HardwareInfo\n"
        ),
        "from cutlass.utils import HardwareInfo\nfrom cutlass.memory import SmemAllocator\nfrom cutlass.tensor_utils import LayoutEnum\nSmemAllocator(), LayoutEnum, HardwareInfo\n"
    );
    assert_eq!(
        rewritten(">=4.4.1", &format!("{CUTE}grow = cute.arch.warpgroup_reg_alloc\ngrow(8)\n")),
        format!("{CUTE}grow = cute.arch.setmaxregister_increase\ngrow(8)\n")
    );
    assert_eq!(
        rewritten(
            ">=4.6",
            "from cutlass import utils\nutils.SmemAllocator.capacity_in_bytes('sm_90')\n"
        ),
        "import _dsl_compat\n_dsl_compat.SmemAllocator.capacity_in_bytes('sm_90')\n"
    );
}

#[test]
fn a_deprecated_form_of_a_call_is_rewritten() {
    for (before, after) in [
        ("make(self.t, a, b, c, g, m)", "make(self.t, self.t, a, b, c, g, m)"),
        (
            "make(\n    t,  # both\n    a, b, c, g, m,\n)",
            "make(\n    t,\n    t,  # both\n    a, b, c, g, m,\n)",
        ),
        (
            "make(a_leading_mode=a, ab_dtype=t, b_leading_mode=b, acc_dtype=c, cta_group=g, mma_tiler_mn=m)",
            "make(a_leading_mode=a, a_dtype=t, b_dtype=t, b_leading_mode=b, acc_dtype=c, cta_group=g, mma_tiler_mn=m)",
        ),
    ] {
        assert_eq!(rewritten(">=4.5", &format!("{MMA}{before}\n")), format!("{MMA}{after}\n"));
    }
    // An adapter serves where the new form is too new, or the argument must be evaluated only once.
    for (range, argument) in [(">=4.4.1", "t"), (">=4.5", "next(types)")] {
        let text = rewritten(range, &format!("{MMA}make({argument}, a, b, c, g, m)\n"));
        assert!(
            text.ends_with(&format!(
                "_dsl_compat.make_trivial_tiled_mma({argument}, a, b, c, g, m)\n"
            )),
            "{text}"
        );
    }
    let group = "from cutlass.pipeline import CooperativeGroup\nCooperativeGroup(agent, n";
    assert_eq!(rewritten(">=4.4.1", &format!("{group}, n)\n")), format!("{group})\n"));
}

const MAKER: (&str, &str) =
    ("maker.py", "from cutlass.cute.nvgpu import tcgen05\nMODE = tcgen05.OperandMajorMode.K\n");
/// This spelling of the same class gives no warning.
const TESTER: &str = "import cutlass.cute as cute\ndef f(mode):\n    return mode is cute.nvgpu.tcgen05.mma.OperandMajorMode.K";

#[test]
fn every_use_of_an_enum_moves_together() {
    let (folder, log) = repaired_with(FLAG, &[MAKER, ("tester.py", TESTER)]);
    for name in ["maker.py", "tester.py"] {
        assert!(read(folder.path(), name).contains("_dsl_compat."), "{log}");
    }
    assert_eq!(check(folder.path(), &[]).findings, []);
}

#[test]
fn if_one_use_of_an_enum_cannot_move_none_does() {
    let settings = "[tool.dslcheck]\nexclude = ['tester.py']\n";
    for (tester, settings, why) in [
        (format!("{TESTER}  # dslcheck: ignore[deprecated]"), "", "tester.py:3 cannot"),
        (format!("{TESTER}\n<<<"), "", "tester.py does not parse"),
        (TESTER.into(), settings, "not among those that were asked about"),
    ] {
        let folder = project(&[
            ("requirements.txt", WIDE),
            MAKER,
            ("tester.py", &tester),
            ("pyproject.toml", settings),
        ]);
        let log = run(folder.path(), &["compat", "--write", "--deprecated"]).stdout;
        let log = log.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(
            log.contains("must move together")
                && log.contains(why)
                && log.contains("Nothing to change"),
            "{log}"
        );
    }
}

#[test]
fn each_one_that_is_left_has_its_reason() {
    for (code, why) in [
        ("cute.arch.exp2(a)", "more than the name must change"),
        ("cute.arch.exp_packed_f32x2(a)", "names no single successor"),
        ("from cutlass.utils.smem_allocator import SMEM_CAPACITY_MAP", "another kind of thing"),
        ("import cutlass.utils.distributed as d\nd.atomicAdd(p, v)", "takes other parameters"),
    ] {
        let code = format!("{CUTE}{code}\n");
        let (folder, log) = repaired_with(
            FLAG,
            &[("requirements.txt", "nvidia-cutlass-dsl>=4.8"), ("kernel.py", &code)],
        );
        assert!(read(folder.path(), "kernel.py") == code && log.contains(why), "{log}");
        assert!(log.ends_with("no error is left, but 1 deprecation."), "{log}");
    }
}
