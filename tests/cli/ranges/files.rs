//! Every kind of file that declares a range, as people write and save it.

use itertools::Itertools;

use super::KERNEL;
use crate::support::{Report, check, command, project, run};

/// The cu12 environments. In the texts, `DSL` and `QUACK` stand for the packages.
pub(super) fn releases(files: &[(&str, &str)], arguments: &[&str]) -> String {
    let texts = files.iter().map(|(name, text)| (*name, spelled(text)));
    let folder = project(&[(KERNEL.0, KERNEL.1.into())].into_iter().chain(texts).collect_vec());
    let report = check(folder.path(), &[arguments, &["--flavor", "cu12"]].concat());
    report.environments.iter().map(|one| one.name().replace("/cu12", "")).join(" ")
}

pub(super) fn spelled(text: &str) -> String {
    text.replace("DSL", "nvidia-cutlass-dsl").replace("QUACK", "quack-kernels")
}

pub(super) fn assert_all(name: &str, expected: &str, texts: &[&str]) {
    for text in texts {
        let listed = ("deps/gpu.txt", "DSL>=4.5.2,<4.6");
        assert_eq!(releases(&[(name, text), listed], &[]), expected, "{text}");
        assert_eq!(
            releases(&[(name, &format!("\u{feff}{text}").replace('\n', "\r\n")), listed], &[]),
            expected,
            "{text}"
        );
    }
}

pub(super) const BOTH: &str = "4.5.2 4.5.3";

#[test]
fn requirements_txt() {
    assert_all(
        "requirements.txt",
        BOTH,
        &[
            "# café\n\n  DSL >= 4.5.2 , < 4.6\t# why\n",
            "DSL~=4.5.2",
            "DSL==4.5.*\nDSL!=4.5.0\nNVIDIA.Cutlass__dsl>4.5.1",
            "DSL (>=4.5.2,<4.6)",
            "DSL>=4.5.2,\nDSL<4.6, ; os_name == 'posix'",
            "DSL>=4.5.2,\\\n  <4.6 \\\n  --hash=sha256:00 \\\n  --hash=sha256:11\n    # via x",
            "DSL-libs-base~=4.5.2",
            "-i wheels\n--no-binary :all:\n--pre\n-f ./wheels\nDSL~=4.5.2",
            "-e .[dev]\n-e git+ssh://host/a.git#egg=a\n./local\nb @ file:///b\nDSL~=4.5.2",
            "DSL~=4.5.2 ; python_version >= '3.10'\nDSL==4.2.0 ; python_version < '3.9'",
            "DSL==4.5.2; platform_machine == 'x86_64'\nDSL==4.5.3; platform_machine == 'aarch64'",
            "DSL==4.5.2; sys_platform == 'linux'\nDSL==4.5.3; sys_platform == 'win32'",
            "-r deps/gpu.txt",
            "-rdeps\\gpu.txt",
            "--requirement=deps/gpu.txt  # the kernels",
            "DSL\n--constraint deps/gpu.txt",
        ],
    );
}

#[test]
fn pips_pre_line_takes_pre_releases() {
    let files = [("requirements.txt", "-r pre.txt\nDSL>=4.5.3,<=4.6.0"), ("pre.txt", "--pre")];
    assert_eq!(releases(&files, &[]), "4.5.3 4.6.0.dev0 4.6.0");
}

#[test]
fn pips_variables_are_filled_in() {
    let list =
        "nvidia-cutlass-dsl>=${FLOOR}\n-c ${LIMITS}/cap.txt\nother @ https://${UNSET}@host/a";
    let cap = ("deps/cap.txt", "nvidia-cutlass-dsl<4.4");
    let folder = project(&[KERNEL, ("requirements.txt", list), cap]);
    let report = Report::of(command(folder.path()).env("FLOOR", "4.3.5").env("LIMITS", "deps"));
    assert!(report.names().iter().eq(["4.3.5/cu12"]));
}

#[test]
fn a_marker_may_tell_patch_releases_of_python_apart() {
    for marker in ["== '3.12.3'", "> '3.15.2'", ">= '3.11.4' and python_full_version < '3.11.6'"] {
        let lines = format!(
            "DSL==4.5.2; python_version == '3.10'\nDSL==4.5.3; python_full_version {marker}"
        );
        assert_eq!(releases(&[("requirements.txt", &lines)], &[]), BOTH, "{marker}");
    }
}

#[test]
fn an_extra_does_not_hide_dependencies_that_stand_elsewhere() {
    let dynamic = |extra| {
        format!(
            "[project]\ndynamic = ['dependencies']\noptional-dependencies.{extra} = ['DSL==4.2.0']"
        )
    };
    let script = ("setup.py", "setup(install_requires=['DSL~=4.5.2'])");
    let list = ("requirements.txt", "DSL~=4.5.2");
    let config = ("setup.cfg", "[options.extras_require]\ngpu = DSL==4.2.0");
    assert_eq!(releases(&[("pyproject.toml", &dynamic("gpu")), script], &[]), BOTH);
    assert_eq!(releases(&[("pyproject.toml", &dynamic("tests")), list], &[]), BOTH);
    assert_eq!(releases(&[config, script], &[]), BOTH);
    assert_eq!(releases(&[("pyproject.toml", &dynamic("gpu")), list], &[]), "4.2.0");
}

#[test]
fn a_wheels_file_name_gives_its_release() {
    let wheel = "nvidia_cutlass_dsl-4.5.2-py3-none-any.whl";
    let lines = [
        format!("DSL @ file:///wheels/{wheel}#sha256=00"),
        format!("https://host/{wheel}#sha256=00"),
        format!("./{wheel} ; os_name == 'posix'"),
        wheel.replace("4.5.2", "4.5.2+local"),
    ];
    assert_all("requirements.txt", "4.5.2", &lines.each_ref().map(String::as_str));
}

#[test]
fn a_url_is_said_to_have_no_version() {
    for (line, package) in [
        ("DSL @ https://host/nvidia_cutlass_dsl-4.5.2-py3-none-any.whl", "DSL"),
        ("git+https://host/NVIDIA/cutlass.git@main#subdirectory=python/cutedsl", "DSL"),
        ("git+https://host/Dao-AILab/quack.git@main", "QUACK"),
        ("-e git+ssh://git@host/fork.git#egg=quack_kernels&subdirectory=a", "QUACK"),
    ] {
        let text = spelled(&format!("DSL==4.5.2\ngit+https://host/other/quack.git\n{line}"));
        let report = check(project(&[KERNEL, ("requirements.txt", &text)]).path(), &[]);
        let finding = report.findings.iter().exactly_one().unwrap();
        assert_eq!((&*finding.rule, finding.line), ("unknown-release", 3), "{line}");
        assert_eq!(finding.symbol, spelled(package));
    }
}

#[test]
fn a_constraint_holds_a_package_that_is_only_imported() {
    let files = [("requirements.txt", "-c pins.txt\nvllm"), ("pins.txt", "DSL<4.6")];
    assert_eq!(releases(&files, &[]), "4.5.3");
}

#[test]
fn a_pin_for_linux_holds_beside_a_line_for_all() {
    let lines = "DSL==4.5.2; platform_system == 'Linux'\nQUACK==0.5.0";
    assert_eq!(releases(&[("requirements.txt", lines)], &[]), "4.5.2/0.5.0");
}

#[test]
fn a_bare_version_is_a_pin() {
    assert_eq!(releases(&[], &["--range", "4.5.2"]), "4.5.2");
    assert_eq!(releases(&[], &["--range", "4.4.*"]), "4.4.0 4.4.1 4.4.2");
}

#[test]
fn powershell_writes_utf16() {
    let text = "\u{feff}torch==2.9\r\nnvidia-cutlass-dsl==4.3.5\r\n";
    for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let encoded = text.encode_utf16().flat_map(bytes).collect_vec();
        let folder = project(&[("requirements.txt", &*encoded), (KERNEL.0, KERNEL.1.as_bytes())]);
        assert!(check(folder.path(), &[]).names().iter().eq(["4.3.5/cu12"]));
    }
}

#[test]
fn pyproject_toml() {
    assert_all(
        "pyproject.toml",
        BOTH,
        &[
            "[project]\ndependencies = [\n  'torch',  # why\n  \"DSL~=4.5.2\",\n]",
            "project.dependencies = ['''DSL~=4.5.2''']\nproject.optional-dependencies.old = ['DSL==4.2.0']",
            "[project.optional-dependencies]\na = ['DSL==4.5.2']\nb = ['DSL==4.5.3']\n[dependency-groups]\ndev = ['DSL']",
            "[dependency-groups]\ngpu = ['DSL>=4.5.2', { include-group = 'cap' }]\ncap = ['torch', { include-group = 'gpu' }]\n[project]\ndependencies = ['DSL~=4.5.2']",
            "[dependency-groups]\ndev = ['DSL~=4.5.2']",
            "[tool.uv]\ndev-dependencies = ['DSL~=4.5.2']",
            "[tool.setuptools.dynamic]\ndependencies = { file = ['deps/gpu.txt'] }",
            "[tool.setuptools.dynamic]\noptional-dependencies.gpu = { file = 'deps/gpu.txt' }",
            "[tool.hatch.metadata.hooks.requirements_txt]\nfiles = ['deps/gpu.txt']",
        ],
    );
}

#[test]
fn poetry() {
    let tables = [
        "DSL = '~4.5.2'",
        "DSL = '>= 4.5.2, < 4.6'",
        "DSL = '>=4.5.2 <4.6'",
        "DSL = '4.5.2 || 4.5.3'",
        "DSL = '4.5.x, >=4.5.2'",
        "DSL = '4.X.X, !=4.6.x, >4.5.1, <4.7'",
        "DSL = { version = '^4.5.2, <4.6', source = 'x' }",
        "DSL = [{ version = '4.5.2', python = '<3.12' }, { version = '4.5.3', python = '^3.12' }, { version = '*', platform = 'darwin' }]",
        "DSL = { version = '~4.5.2', optional = true }\n[tool.poetry.extras]\ngpu = ['DSL']",
        "[tool.poetry.group.gpu.dependencies]\nDSL = '~=4.5.2'",
    ]
    .map(|lines| format!("[tool.poetry.dependencies]\npython = '^3.10'\ntorch = '*'\n{lines}"));
    assert_all("pyproject.toml", BOTH, &tables.each_ref().map(String::as_str));
    let caret = "[tool.poetry.dependencies]\nDSL = '4.5.3'\nQUACK = '^0.4'";
    assert_all("pyproject.toml", "4.5.3/0.4.0 4.5.3/0.4.1", &[caret]);
}

#[test]
fn setup_cfg() {
    assert_all(
        "setup.cfg",
        BOTH,
        &[
            "[options]\ninstall_requires =\n    torch\n\n    # why\n\tDSL~=4.5.2; os_name == 'posix'  # why\nzip_safe = no",
            "[options]\ninstall-requires: torch; DSL~=4.5.2",
            "[options]\ninstall_requires = file: deps/gpu.txt",
            "[flake8]\ninstall_requires = DSL==4.2.0\n[options.extras_require]\ngpu = DSL~=4.5.2\nall =\n  %(gpu)s",
        ],
    );
}

#[test]
fn setup_py() {
    assert_all(
        "setup.py",
        BOTH,
        &[
            "raise SystemExit\nsetup(install_requires=['torch', 'DSL' '~=4.5.2'], tests_require=['DSL==4.2.0'])",
            "BASE = ('DSL>=4.5.2',)\nmore = [*BASE]\nmore.append('DSL<4.6')\nsetup(install_requires=more + [x])",
            "def deps():\n  if cuda:\n    return ['DSL==4.5.2']\n  return ['DSL==4.5.3']\nsetup(install_requires=deps())",
            "setup(install_requires=['DSL==4.5.2' if old else 'DSL==4.5.3'])",
            "V = '4.5.2'\nsetup(**{'install_requires': [f'DSL~={V}']})",
            "def extras():\n  e = {'dev': ['pytest']}\n  e['gpu'] = ['DSL~=4.5.2']\n  return e\nsetup(extras_require=extras())",
            "D = dict(gpu=['DSL~=4.5.2'], old=['DSL==4.2.0'])\nsetup(install_requires=D['gpu'])",
            "setup(install_requires='''\n  torch\n  DSL~=4.5.2  # why\n'''.splitlines())",
            "with open(join(HERE, 'deps/gpu.txt'), 'r') as f:\n  r = [l for l in f.read().split('\\n')]\nsetup(install_requires=r)",
            "V = '4.5.2'\nsetup(install_requires=['DSL>=%s' % V, 'DSL' + '<4.6'])",
            "V = '4.5.2'\nsetup(install_requires=['DSL~={}'.format(V)])",
            "class Meta:\n  deps = ['DSL~=4.5.2']\nsetup(install_requires=Meta.deps)",
            "deps = ['DSL~=4.5.2']\nold = ['DSL==4.2.0']\nsetup(install_requires=without(deps, old))",
            "setup(install_requires=(HERE / 'deps/gpu.txt').read_text().splitlines())",
            "a = b\nb = a + ['DSL~=4.5.2'] + a['k']\nb['k'] = b['k']\nsetup(install_requires=a)",
        ],
    );
}

#[test]
fn further_requirements_files_are_like_extras() {
    let files = [
        ("requirements/cuda.txt", "-r common.txt\nDSL==4.5.2"),
        ("requirements/common.txt", "torch"),
        ("requirements/constraints.txt", "DSL==4.2.0"),
        ("requirements-nightly.txt", "DSL==4.5.3"),
        ("docs-requirements.txt", "-r gone.txt"),
    ];
    assert_eq!(releases(&files, &[]), BOTH);
    assert_eq!(releases(&files, &["--extra", "cuda"]), "4.5.2");
    let with_base = [&files[..], &[("requirements.txt", "DSL>=4.5.1,<=4.5.2")]].concat();
    assert_eq!(releases(&with_base, &[]), "4.5.1 4.5.2");
}

#[test]
fn what_is_published_wins_over_what_is_for_development() {
    let frozen = ("requirements.txt", "DSL==4.5.3");
    let extra = ("pyproject.toml", "[project.optional-dependencies]\ngpu = ['DSL==4.5.2']");
    let group = ("pyproject.toml", "[dependency-groups]\ndev = ['DSL==4.5.2']");
    assert_eq!(releases(&[frozen, extra], &[]), "4.5.2");
    assert_eq!(releases(&[frozen, group], &[]), "4.5.3");
}

const EXTRAS: &str = "[project]\nname = 'my-lib'\ndependencies = ['DSL>=4.5.1,<4.6']\n\
    [project.optional-dependencies]\nNew_GPUs = ['DSL>=4.5.2']\ncap = ['DSL<4.5.3']\n\
    all = ['My.Lib[new-gpus,cap]']\nfast = ['QUACK==0.5.0']\n\
    [dependency-groups]\npin = ['DSL==4.5.3']\ndev = [{ include-group = 'pin' }]";

#[test]
fn extras_and_groups_are_added_when_chosen() {
    for (arguments, expected) in [
        (&[][..], "4.5.1 4.5.2 4.5.3"),
        (&["--extra", "new-gpus"], BOTH),
        (&["--extra", "new_gpus", "--extra", "cap"], "4.5.2"),
        (&["--extra", "all"], "4.5.2"),
        (&["--extra", "fast"], "4.5.2/0.5.0 4.5.3/0.5.0"),
        (&["--group", "dev"], "4.5.3"),
        (&["--range", "pyproject.toml", "--extra", "all"], "4.5.2"),
    ] {
        assert_eq!(releases(&[("pyproject.toml", EXTRAS)], arguments), expected, "{arguments:?}");
    }
    let configured = format!("{EXTRAS}\n[tool.dslcheck]\nextras = ['all']");
    assert_eq!(releases(&[("pyproject.toml", &configured)], &[]), "4.5.2");

    let folder = project(&[("pyproject.toml", &*spelled(EXTRAS)), KERNEL]);
    assert!(run(folder.path(), &["--extra", "cap"]).stdout.contains("pyproject.toml [cap]"));
    for (name, expected) in [("fasst", "did you mean `fast`?"), ("dev", "use --group")] {
        let refused = run(folder.path(), &["--extra", name]);
        assert!(refused.status == 2 && refused.stderr.contains(expected), "{}", refused.stderr);
    }
}

#[test]
fn quack_in_an_extra_counts_where_it_is_imported_and_shrinks_nothing() {
    let files = [("pyproject.toml", EXTRAS), ("fast.py", "import quack")];
    assert_eq!(releases(&files, &[]), "4.5.1 4.5.2/0.5.0 4.5.3/0.5.0");
}

#[test]
fn a_url_has_no_version_so_the_newest_release_stands_in() {
    for (text, expected, instead) in [
        ("DSL @ git+ssh://host/a.git@main", "4.9.1", "4.9.1"),
        ("DSL==4.6.2\n-e git+ssh://host/q.git@1a2b#egg=quack_kernels", "4.6.2/0.6.4", "0.6.4"),
        (
            "DSL==4.6.2\nQUACK[dev]@git+ssh://git@host/q ; python_version > '3'",
            "4.6.2/0.6.4",
            "0.6.4",
        ),
    ] {
        assert_eq!(releases(&[("requirements.txt", text)], &[]), expected);
        let folder = project(&[("requirements.txt", &*spelled(text)), KERNEL]);
        let finding = check(folder.path(), &[]).findings.into_iter().exactly_one().unwrap();
        assert_eq!(finding.rule, "unknown-release");
        assert!(finding.message.contains(&format!("so {instead} was checked instead")));
    }
}

#[test]
fn the_dsl_is_still_checked_beside_an_unknown_quack() {
    let range = spelled("DSL==4.7.0\nQUACK==9.0");
    let folder =
        project(&[("requirements.txt", &*range), ("a.py", "import quack.gone, cutlass.memory")]);
    let report = check(folder.path(), &[]);
    assert!(report.findings.iter().map(|one| &one.rule).eq(["missing-module", "unknown-release"]));
    assert_eq!(
        report.findings[1].help.as_deref(),
        Some("run `dslcheck snapshot quack-kernels==9.0`")
    );
}
