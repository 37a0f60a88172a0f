//! Pins in files that give no range.

use super::KERNEL;
use super::files::spelled;
use crate::support::{check, project, run};

fn notes(name: &str, text: &str) -> Vec<String> {
    let report = check(project(&[KERNEL, (name, &spelled(text))]).path(), &["kernel.py"]);
    report.findings[0].notes[1..].into()
}

#[test]
fn the_warning_names_the_file_with_the_pin() {
    for (name, text, pin) in [
        ("Dockerfile", "FROM a\nRUN pip install torch DSL==4.5.2 && true", "DSL==4.5.2"),
        (
            "infra/gpu/cuda.Dockerfile",
            "\r\nRUN pip install \"DSL[cu13]>=4.5,<4.6\"",
            "DSL[cu13]>=4.5,<4.6",
        ),
        (".github/workflows/ci.yml", "steps:\n- run: uv pip install DSL==${V}", "DSL==${V}"),
        (
            "scripts/setup.sh",
            "# DSL==4.2.0\npip install NVIDIA_cutlass_dsl==4.5.2",
            "NVIDIA_cutlass_dsl==4.5.2",
        ),
        ("constraints.txt", "torch\nDSL == 4.5.2", "DSL == 4.5.2"),
        ("README.md", "It broke on DSL==4.2.0.\nRun pip install DSL==4.5.2.", "DSL==4.5.2"),
        ("remote.py", "hint = 'needs DSL>=4'\nimage.pip_install('DSL==4.5.2')", "DSL==4.5.2"),
    ] {
        let expected = format!("{name}:2 has `{pin}`, but that file gives no range");
        assert_eq!(notes(name, text), [spelled(&expected)]);
    }
    assert!(notes("Dockerfile", "RUN pip install DSL DSL-tools==4.9.0").is_empty());
}

#[test]
fn the_summary_names_it_only_if_the_requirement_has_no_version() {
    for (requirement, is_named) in [("DSL", true), ("DSL>=4.5", false)] {
        let docker = ("docker/Dockerfile", "RUN pip install nvidia-cutlass-dsl==4.5.2");
        let folder = project(&[KERNEL, docker, ("requirements.txt", &spelled(requirement))]);
        assert_eq!(run(folder.path(), &[]).stdout.contains("docker/Dockerfile:1 has"), is_named);
    }
}
