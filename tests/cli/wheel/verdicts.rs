//! What is an error, a warning or a note.

use super::{fixture, judge, judge_fixture, refused, with_wheel};
use crate::support::project;

const SM_120: [&str; 3] = ["demo.whl", "--gpu", "sm_120"];

#[test]
fn one_module_does_not_cover_for_another_unless_that_is_allowed() {
    let folder = with_wheel(&[("demo/_C.so", "sm_120.so"), ("demo/_hopper.abi3.so", "sm_90a.so")]);
    let judged = judge(&folder, &SM_120);
    assert_eq!(judged.sites(), ["error demo/_hopper.abi3.so"]);
    assert!(judged.only_finding().says("pass `--allow '_hopper.*'`"));
    assert_eq!(judged.targets[0].gpus["sm_120"], "partial");

    let allowing = |glob| judge(&folder, &[&SM_120[..], &["--allow", glob]].concat());
    for glob in ["_hopper.*", "demo/_hopper.abi3.so", "*hopper*", "**/_h*.so"] {
        let allowed = allowing(glob);
        assert!(allowed.findings.is_empty(), "{glob}");
        assert_eq!(allowed.binaries[1].gpus["sm_120"], "missing");
        assert_eq!(allowed.targets[0].gpus["sm_120"], "cubin");
    }
    assert!(allowing("hopper").only_finding().says("`--allow hopper` matches no module"));
    assert!(refused(&folder, &["demo.whl", "--allow", "[a"]).contains("cannot use --allow"));
}

#[test]
fn allowing_every_module_passes_nothing() {
    let judged = judge_fixture("sm_90a.so", &["--gpu", "sm_120", "--allow", "*"]);
    assert!(judged.levels() == ["error"] && judged.only_finding().says("only if another has"));
}

#[test]
fn a_vendored_library_is_no_cover() {
    let vendored = ("demo.libs/libother-1a2b.so.1", "sm_120.so");
    let judged = judge(with_wheel(&[vendored, ("demo/_C.so", "sm_80.so")]), &SM_120);
    assert!(judged.sites() == ["error demo/_C.so"] && !judged.only_finding().says("--allow"));
    assert_eq!(judged.targets[0].gpus["sm_120"], "missing");

    let judged = judge(with_wheel(&[vendored, ("demo/_C.so", "cpu.so")]), &SM_120);
    assert!(judged.levels() == ["error"] && judged.only_finding().says("no kernels of its own"));
}

#[test]
fn no_device_code_is_never_a_pass() {
    let folder = with_wheel(&[("demo/_C.so", "cpu.so")]);
    let judged = judge(&folder, &SM_120);
    assert!(judged.sites() == ["error demo.whl"] && judged.only_finding().says("no device code"));
    assert!(refused(&folder, &["demo.whl"]).contains("found no device code in demo.whl"));
}

#[test]
fn a_partial_gap_is_a_warning_that_names_a_kernel() {
    for name in ["partial.so", "partial.a"] {
        let judged = judge_fixture(name, &["--gpu", "sm_120"]);
        let finding = judged.only_finding();
        assert_eq!((&*finding.level, &*finding.symbol), ("warning", "_ZN4demo5shiftILi1EEEvPf"));
        assert_eq!(finding.label, "1 of 2 fatbins with kernels, such as that of `demo::shift`");
    }
    let nvidia = judge(with_wheel(&[("nvidia/lib/libcublasLt.so.13", "partial.so")]), &SM_120);
    assert_eq!(nvidia.levels(), ["note"]);
}

#[test]
fn fatbins_without_kernels_neither_break_nor_cover() {
    assert!(judge_fixture("gap_without_kernels.so", &["--gpu", "sm_120"]).findings.is_empty());

    let hollow = judge_fixture("cover_without_kernels.so", &["--gpu", "sm_120"]);
    assert_eq!((hollow.levels(), &*hollow.targets[0].gpus["sm_120"]), (vec!["error"], "missing"));

    let beside = |source| with_wheel(&[("demo/_C.so", source), ("demo/_host.so", "no_kernels.so")]);
    assert_eq!(judge(beside("sm_120.so"), &SM_120).sites(), ["note demo/_host.so"]);
    let judged = judge(beside("sm_120.so"), &["demo.whl", "--gpu", "sm_80"]);
    assert_eq!(judged.targets[0].gpus["sm_80"], "missing");
}

#[test]
fn ptx_is_a_note_until_the_driver_is_too_old_for_it() {
    for name in ["compute_80.so", "rdc.so"] {
        let with = |driver: &[&str]| judge_fixture(name, &[&["--gpu", "sm_120"], driver].concat());
        for enough in
            [&[][..], &["--driver", "13.5"], &["--driver", "CUDA 14.0"], &["--driver", "621.01"]]
        {
            assert_eq!(with(enough).levels(), ["note"]);
            assert!(with(enough).only_finding().says("takes driver 620 (CUDA 13.5) or later"));
        }
        for old in ["13.4", "580.65.06", "R590", "615.71.09"] {
            let judged = with(&["--driver", old]);
            assert_eq!(
                (judged.levels(), &*judged.binaries[0].gpus["sm_120"]),
                (vec!["error"], "missing")
            );
            assert!(
                judged.only_finding().says("needs CUDA 13.5, but the driver supports CUDA 13.")
            );
        }
    }
}

#[test]
fn what_a_driver_past_the_table_compiles_is_unknown() {
    let ptx = String::from_utf8(fixture("compute_80.ptx")).unwrap();
    let folder = project(&[("new.ptx", ptx.replace(".version 9.5", ".version 10.1"))]);
    let judged = judge(&folder, &["new.ptx", "--gpu", "sm_120", "--driver", "700.10"]);
    assert_eq!(judged.binaries[0].gpus["sm_120"], "unknown");
}

#[test]
fn a_cubin_needs_no_new_driver_within_its_major_release() {
    let with = |driver| judge_fixture("sm_80.so", &["--gpu", "sm_80", "--driver", driver]);
    assert!(with("580").findings.is_empty());
    let judged = with("551.61");
    assert_eq!(judged.driver.as_deref(), Some("12.4"));
    assert_eq!((&*judged.only_finding().rule, judged.levels()), ("old-driver", vec!["error"]));
    let old = ("demo/libdemo_cuda126.so", "cuda126_sm_80_90.so");
    let twins = with_wheel(&[old, ("demo/libdemo_cuda130.so", "sm_80.so")]);
    assert_eq!(
        judge(twins, &["demo.whl", "--gpu", "sm_80", "--driver", "560"]).levels(),
        ["warning"]
    );
}

#[test]
fn a_library_for_one_cuda_version_is_a_warning_if_its_twin_serves() {
    let twins = |newer| {
        let old = ("demo/libdemo_cuda126.so", "cuda126_sm_80_90.so");
        judge(with_wheel(&[old, ("demo/libdemo_cuda130.so", newer)]), &SM_120)
    };
    assert_eq!(twins("sm_120.so").sites(), ["warning demo/libdemo_cuda126.so"]);
    assert_eq!(twins("sm_80.so").levels(), ["error", "error"]);
}

#[test]
fn a_desktop_cubin_fails_on_a_jetson_and_is_uncertain_with_a_new_driver() {
    let judged = judge_fixture("sm_80.so", &["--gpu", "Jetson AGX Orin"]);
    assert_eq!((judged.levels(), &*judged.binaries[0].gpus["sm_87"]), (vec!["error"], "missing"));
    let judged = judge_fixture("sm_80.so", &["--gpu", "Jetson AGX Orin", "--driver", "13.2"]);
    assert_eq!((judged.levels(), &*judged.binaries[0].gpus["sm_87"]), (vec!["warning"], "unknown"));
}

#[test]
fn the_help_knows_about_suffixes_and_dropped_targets() {
    let says = |name, gpu, words| judge_fixture(name, &["--gpu", gpu]).only_finding().says(words);
    assert!(says("sm_120a.so", "DGX Spark", "sm_120f would also serve sm_121"));
    assert!(says("lto.fatbin", "sm_80", "no driver loads LTO IR"));
    assert!(says("sm_80.so", "V100", "CUDA 13.5, which can no longer target sm_70"));
    assert!(says("sm_80.so", "V100", "build with CUDA 12 and add 7.0"));
    assert!(says("cuda126_sm_80_90.so", "DGX Spark", "CUDA 12.8 or later and add 12.0 to"));
    assert!(says("cuda126_sm_80_90.so", "Jetson Thor", "CUDA 13.0 or later and add 11.0 to"));
}
