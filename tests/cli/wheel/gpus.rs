//! The ways to name GPUs.

use super::{judge_fixture, refused};
use crate::support::repository;

fn resolved(list: &str) -> String {
    let gpus = judge_fixture("sm_80.so", &["--gpu", list]).gpus;
    gpus.iter().map(|gpu| &gpu.arch[3..]).collect::<Vec<_>>().join(" ")
}

fn complaint(arguments: &[&str]) -> String {
    refused(repository().join("corpus/binaries"), &[&["sm_80.so"], arguments].concat())
}

#[test]
fn numbers_lists_and_families() {
    for (list, expected) in [
        ("sm_86", "86"),
        ("SM86,8.6,86,compute_86", "86"),
        ("12.0a;8.0;9.0+PTX", "80 90 120"),
        ("7.5 8.6 10.0f 12.0+ptx", "75 86 100 120"),
        ("80-real;90-virtual", "80 90"),
        ("Maxwell;Pascal Volta,turing", "50 52 60 61 70 75"),
        ("AMPERE, Ada Lovelace, Hopper+PTX", "80 86 89 90"),
        ("blackwell", "100 103 120 121"),
        ("Ampere+Tegra", "87"),
        ("SM12x", "120 121"),
        ("sm_8x", "80 86 89"),
        ("sm_130", "130"),
        ("5.0 8.0", "50 80"),
        ("50 60", "50 60"),
        ("SM 8.6, sm-90", "86 90"),
        ("ada-lovelace, Lovelace, NVIDIA Hopper, Blackwell Ultra", "89 90 103"),
        ("H100 Blackwell", "90 100 103 120 121"),
        ("H100 A100, RTX 4090", "80 89 90"),
    ] {
        assert_eq!(resolved(list), expected, "{list}");
    }
}

#[test]
fn products_as_people_and_nvidia_smi_write_them() {
    for (expected, names) in [
        ("50", "GTX 750 Ti"),
        ("52", "GeForce GTX 980 Ti, Tesla M40 24GB, GeForce GTX TITAN X"),
        ("60", "Tesla P100-PCIE-16GB, p100"),
        ("61", "gtx1080ti, 1070, NVIDIA TITAN Xp, Quadro P5000"),
        ("70", "Tesla V100-SXM2-32GB, TITAN V"),
        ("75", "T4, RTX 2080 SUPER, GTX 1660 Ti with Max-Q Design, Quadro RTX 6000, TITAN RTX"),
        ("80", "NVIDIA A100-SXM4-80GB, NVIDIA A100 80GB PCIe, Tesla A100, a30"),
        ("86", "RTX A4500, A6000, A10G, NVIDIA GeForce RTX 3080 Ti Laptop GPU, rtx-3090"),
        ("87", "Jetson Orin Nano, AGX Orin, Orin"),
        ("89", "4090, RTX 4090D, RTX 4070 Ti SUPER, NVIDIA RTX 6000 Ada Generation, L40S"),
        ("90", "NVIDIA H100 80GB HBM3, H200 NVL, NVIDIA GH200 480GB, H20-3e"),
        ("100", "B200, GB200 NVL72"),
        ("103", "B300"),
        ("110", "Jetson AGX Thor, NVIDIA Thor"),
        ("120", "RTX 5070 Ti, rtx 5090, NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition"),
        ("121", "DGX Spark, dgx spark, NVIDIA GB10"),
        ("52", "Titan X (Maxwell), Quadro M2200"),
        ("61", "TITAN X (Pascal), Quadro P520, MX330"),
        ("75", "Quadro T600, T550"),
        ("80", "A100 80 GB, A100-40G, a100_80gb_pcie, GRID A100D-40C, NVIDIA A800 40GB Active"),
        ("86", "Quadro RTX A4000, RTX 3090 24 GB, NVIDIA A16-8Q, RTX 30 series"),
        ("87", "Orin (nvgpu), Jetson Orin Nano Developer Kit"),
        ("90", "DGX H100, NVIDIA GH200 144G HBM3e, NVIDIA H100 80GB HBM3 MIG 1g.10gb"),
        ("61", "NVIDIA TITAN X"),
        ("80", "NVIDIA A800 80GB PCIe LC, NVIDIA A100-PG509-200, NVIDIA AX800"),
        ("86", "NVIDIA GeForce RTX 3050 OEM, NVIDIA RTX A2000 Embedded GPU"),
        ("89", "NVIDIA GeForce RTX 3050 A Laptop GPU, NVIDIA RTX 2000 Ada Generation Embedded GPU"),
        ("90", "NVIDIA H20 NVL16"),
        ("120", "NVIDIA RTX 6000D, NVIDIA RTX PRO 500 Blackwell Embedded GPU"),
        ("120", "RTX 6000 Pro, RTX 5090 FE, RTX 50 series"),
    ] {
        assert_eq!(resolved(names), expected, "{names}");
    }
    assert_eq!(
        judge_fixture("sm_80.so", &["--gpu", "A100", "--gpu", "A30"]).gpus[0].names,
        ["A100", "A30"]
    );
}

#[test]
fn a_near_miss_gets_suggestions() {
    for (miss, expected) in [
        ("RTX 5075", "did you mean `RTX 5070`"),
        ("RTX 5070 Tii", "did you mean `RTX 5070 Ti`?"),
        ("RTX 6000 Blackwell", "`RTX PRO 6000`"),
        ("TITAN X", "`Titan X Pascal`"),
        ("DGX Sprak", "did you mean `DGX Spark`?"),
        ("Blackwel", "did you mean `Blackwell`?"),
        ("RTX 6000", "`RTX 6000 Ada`"),
        ("RTX 6000", "`Quadro RTX 6000`"),
        ("sm_85", "did you mean `sm_80` or `sm_86`"),
        ("Radeon RX 7900", "expected one such as sm_86"),
        ("Ti", "is not a GPU that is known"),
        (" , ", "the list of GPUs is empty"),
    ] {
        let said = complaint(&["--gpu", miss]);
        assert!(said.contains(expected), "{miss}: {said}");
    }
    assert!(complaint(&["--gpu", "sm_80", "--driver", "new"]).contains("`new` is not a driver"));
    assert!(complaint(&["--gpu", "8.0", "9.0+PTX"]).contains("put the list in quotes"));
}

/// These run a script in place of `nvidia-smi`.
#[cfg(unix)]
mod auto {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;
    use std::process::Command;

    use tempfile::TempDir;

    use crate::support::{command, project};
    use crate::wheel::{Judged, fixture, refusal};

    const TWO_GPUS: &str = "echo 'GPU-aa11, NVIDIA RTX A4500, 550.54.14, 8.6'
                            echo 'GPU-bb22, NVIDIA GeForce RTX 5090, 550.54.14, 12.0'";

    fn machine(script: &str) -> TempDir {
        let script = format!("#!/bin/sh\n{script}\n").into_bytes();
        let folder = project(&[("nvidia-smi", script), ("demo.so", fixture("compute_80.so"))]);
        let executable = fs::Permissions::from_mode(0o755);
        fs::set_permissions(folder.path().join("nvidia-smi"), executable).unwrap();
        folder
    }

    fn auto(machine: &TempDir) -> Command {
        let mut command = command(machine.path());
        command.env("PATH", machine.path()).env_remove("CUDA_VISIBLE_DEVICES");
        command.args(["wheel", "demo.so", "--gpu", "auto"]);
        command
    }

    fn found(command: &mut Command) -> Vec<String> {
        Judged::of(command).gpus.into_iter().map(|gpu| gpu.arch).collect()
    }

    #[test]
    fn takes_the_gpus_and_the_driver() {
        let machine = machine(TWO_GPUS);
        let judged = Judged::of(&mut auto(&machine));
        assert_eq!(judged.driver.as_deref(), Some("12.4"));
        assert!(
            judged
                .only_finding()
                .says("NVIDIA RTX A4500 (sm_86); NVIDIA GeForce RTX 5090 (sm_120)")
        );
        assert_eq!(Judged::of(auto(&machine).args(["--driver", "13.5"])).levels(), ["note"]);
    }

    #[test]
    fn honours_cuda_visible_devices() {
        let machine = machine(TWO_GPUS);
        let seeing = |list| {
            let mut command = auto(&machine);
            command.env("CUDA_VISIBLE_DEVICES", list);
            command
        };
        assert_eq!(found(&mut seeing("1")), ["sm_120"]);
        assert_eq!(found(&mut seeing("GPU-aa")), ["sm_86"]);
        assert_eq!(found(&mut seeing("0,-1,1")), ["sm_86"]);
        assert_eq!(found(&mut seeing("MIG-cc33")), ["sm_86", "sm_120"]);
        for none in ["", "-1", "2"] {
            assert!(refusal(&mut seeing(none)).contains("CUDA_VISIBLE_DEVICES hides them all"));
        }
    }

    #[test]
    fn copes_with_very_old_and_very_new_drivers() {
        let old = "case $1 in *compute_cap*) exit 2;; esac; echo 'GPU-aa, Tesla T4, 470.82.01'";
        assert_eq!(found(&mut auto(&machine(old))), ["sm_75"]);
        let new = "if [ $# = 0 ]; then echo '| Driver Version: 700.10   CUDA Version: 14.1 |'
                   else echo 'GPU-aa, NVIDIA Unreleased, 700.10, 13.0'; fi";
        let judged = Judged::of(&mut auto(&machine(new)));
        assert_eq!(
            (judged.driver.as_deref(), &*judged.binaries[0].gpus["sm_130"]),
            (Some("14.1"), "ptx")
        );
    }

    #[test]
    fn the_banner_knows_better_than_the_branch() {
        let compatible =
            "if [ $# = 0 ]; then echo '| Driver Version: 535.54   CUDA Version: 13.0 |'
                          else echo 'GPU-aa, NVIDIA H100, 535.54, 9.0'; fi";
        let jetson = "echo 'GPU-aa, Orin (nvgpu), 540.4.0, 8.7'";
        for (script, expected) in [(compatible, "13.0"), (jetson, "12.6")] {
            assert_eq!(Judged::of(&mut auto(&machine(script))).driver.as_deref(), Some(expected));
        }
    }

    #[test]
    fn says_why_it_found_no_gpu() {
        let broken = machine("echo 'NVIDIA-SMI has failed'; exit 9");
        assert!(refusal(&mut auto(&broken)).contains("nvidia-smi says: NVIDIA-SMI has failed"));
        assert!(refusal(&mut auto(&machine("echo No devices were found"))).contains("lists none"));
        fs::remove_file(broken.path().join("nvidia-smi")).unwrap();
        assert!(refusal(&mut auto(&broken)).contains("cannot run nvidia-smi"));
    }
}
