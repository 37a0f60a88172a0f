//! Files that cannot be read or written. A skipped one is never clean, and nothing is lost.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::UNIX_EPOCH;

use itertools::Itertools;
use rustix::thread::{CapabilitySet, remove_capability_from_bounding_set};
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::bad_input::{KERNEL, RANGE};
use crate::support::{Run, check, command, command_after, project, run};

const CLEAN: (&str, &str) = ("clean.py", "import cutlass\n");
const WIDE: (&str, &str) = ("requirements.txt", "nvidia-cutlass-dsl>=4.5,<=4.6.0");
const BROKEN: &str = "from cutlass import cute\ncute.core.ThrMma\n";
const SIGXFSZ: i32 = 25;

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

/// Permissions bind root too once it gives up the right to override them. That holds for one
/// thread and its children. Other users have no such right to give up.
fn run_unprivileged(folder: &Path, arguments: &[&str]) -> Run {
    let work = || {
        for right in [CapabilitySet::DAC_OVERRIDE, CapabilitySet::DAC_READ_SEARCH] {
            let _ = remove_capability_from_bounding_set(right);
        }
        run(folder, arguments)
    };
    thread::scope(|scope| scope.spawn(work).join().unwrap())
}

#[track_caller]
fn assert_not_clean(done: &Run, name: &str, why: &str) {
    let said = [&*done.stdout, &done.stderr].concat();
    assert!(done.status > 0 && said.contains(name) && said.contains(why), "{name}: {said}");
}

/// A project with each kind of file that a check reads, and the names of those.
fn inputs() -> (TempDir, [&'static str; 8]) {
    let snapshot = "stored/quack-kernels.txt";
    let settings = "[tool.dslcheck]\nsignatures = 'stored'";
    let folder = project(&[
        CLEAN,
        ("lib/a.py", CLEAN.1),
        ("lib/pyproject.toml", ""),
        ("pyproject.toml", settings),
        ("requirements.txt", "-r more.txt"),
        ("more.txt", RANGE.1),
        ("stored/.keep", ""),
    ]);
    assert_eq!(run(folder.path(), &[]).status, 0);
    let names = [
        "lib/a.py",
        "lib/pyproject.toml",
        "lib/requirements.txt",
        "pyproject.toml",
        "requirements.txt",
        "more.txt",
        "dslcheck-baseline.json",
        snapshot,
    ];
    (folder, names)
}

fn for_each_input(test: impl Fn(&Path, &Path, &str)) {
    for name in inputs().1 {
        let (folder, _) = inputs();
        let path = folder.path().join(name);
        let _ = fs::remove_file(&path);
        test(folder.path(), &path, name);
    }
}

#[test]
fn an_unreadable_file_is_named() {
    for_each_input(|folder, path, name| {
        fs::write(path, "").unwrap();
        set_mode(path, 0);
        assert_not_clean(&run_unprivileged(folder, &[]), name, "Permission denied");
    });
}

#[test]
fn a_pipe_or_a_device_is_named_and_not_waited_for() {
    for_each_input(|folder, path, name| {
        assert!(Command::new("mkfifo").arg(path).status().unwrap().success());
        assert_not_clean(&run(folder, &[]), name, "not a regular file");
    });
    for_each_input(|folder, path, name| {
        symlink("/dev/null", path).unwrap();
        assert_not_clean(&run(folder, &[]), name, "not a regular file");
    });
}

#[test]
fn a_link_to_itself_or_to_nothing_is_named() {
    for_each_input(|folder, path, name| {
        symlink(path, path).unwrap();
        assert_not_clean(&run(folder, &[]), name, "Too many levels");
    });
    for_each_input(|folder, path, name| {
        symlink("gone", path).unwrap();
        assert_not_clean(&run(folder, &[]), name, "No such file");
    });
}

#[test]
fn a_pipe_may_be_named_as_the_range() {
    let folder = project(&[KERNEL]);
    let (reader, mut writer) = std::io::pipe().unwrap();
    std::io::Write::write_all(&mut writer, RANGE.1.as_bytes()).unwrap();
    drop(writer);
    let done = Run::of(command(folder.path()).args(["--range", "/dev/stdin"]).stdin(reader));
    assert!(done.status == 1 && done.stdout.contains("missing-module"), "{}", done.stderr);
}

#[test]
fn an_unreadable_folder_is_named_unless_it_is_left_out() {
    let folder = project(&[CLEAN, RANGE, ("lib/inner/a.py", KERNEL.1)]);
    let inner = folder.path().join("lib/inner");
    for mode in [0, 0o444, 0o111] {
        set_mode(&inner, mode);
        assert_not_clean(&run_unprivileged(folder.path(), &[]), "lib/inner", "Permission denied");
    }
    set_mode(&inner, 0);
    assert_eq!(run_unprivileged(folder.path(), &[CLEAN.0]).status, 0);
    fs::write(folder.path().join("pyproject.toml"), "[tool.dslcheck]\nexclude = 'inner'").unwrap();
    assert_eq!(run_unprivileged(folder.path(), &[]).status, 0);
    set_mode(&inner, 0o755);
}

#[test]
fn an_unreadable_folder_of_an_installed_package_is_named() {
    let folder = project(&[
        ("site/nvidia_cutlass_dsl-4.5.0.dist-info/RECORD", ""),
        ("site/demo-1.dist-info/top_level.txt", "demo"),
        ("site/demo/__init__.py", CLEAN.1),
        ("site/demo/inner/a.py", KERNEL.1),
    ]);
    let inner = folder.path().join("site/demo/inner");
    set_mode(&inner, 0);
    let done = run_unprivileged(folder.path(), &["demo", "--installed", "./site"]);
    set_mode(&inner, 0o755);
    assert_not_clean(&done, "demo/inner", "Permission denied");
}

#[test]
fn links_to_folders_do_not_lead_in_circles() {
    let folder = project(&[RANGE, ("lib/a.py", KERNEL.1)]);
    for (target, name) in [(".", "again"), ("..", "lib/up"), ("x", "y"), ("y", "x")] {
        symlink(target, folder.path().join(name)).unwrap();
    }
    assert!(check(folder.path(), &[]).errors().map(|error| &error.path).eq(["lib/a.py"]));
}

#[test]
fn a_file_of_any_name_is_checked_and_repaired() {
    let long = format!("{}.py", "n".repeat(252));
    let names: [&[u8]; 9] = [
        b"-x.py",
        b"a b'\"*.py",
        b"a.b.py",
        b"back\\slash.py",
        b"line\nbreak\x1b[2J.py",
        b"caf\xe9.py",
        "核\u{202e}.py".as_bytes(),
        b"folder.py/inner.py",
        long.as_bytes(),
    ];
    let folder = project(&[WIDE, ("folder.py/.keep", "")]);
    for name in names {
        fs::write(folder.path().join(OsStr::from_bytes(name)), BROKEN).unwrap();
    }
    assert_eq!(check(folder.path(), &[]).errors().map(|it| &it.path).unique().count(), names.len());
    let concise = run(folder.path(), &["--format", "concise"]).stdout;
    assert!(!concise.contains(['\x1b', '\u{202e}']) && !concise.contains("\nbreak"), "{concise}");
    assert_eq!(run(folder.path(), &["--write-baseline"]).status, 0);
    assert_eq!(run(folder.path(), &[]).status, 0);
    assert_eq!(run(folder.path(), &["compat", "--write"]).status, 0);
    assert_eq!(run(folder.path(), &["--no-baseline"]).status, 0);

    fs::write(folder.path().join(OsStr::from_bytes(b"caf\xe8.py")), BROKEN).unwrap();
    run(folder.path(), &[]).assert_refused("bytes that are not UTF-8");
}

fn contents(folder: &TempDir) -> BTreeMap<PathBuf, Vec<u8>> {
    let files = WalkDir::new(folder).into_iter().flatten().filter(|it| it.file_type().is_file());
    let named = |path: &Path| (path.strip_prefix(folder).unwrap().into(), fs::read(path).unwrap());
    files.map(|file| named(file.path())).collect()
}

/// Under `ulimit -f 1` the small files can be written, and the large one and the baseline cannot.
fn to_repair() -> TempDir {
    let large = format!("{BROKEN}{}", "#\n".repeat(1000));
    let baseline = ("dslcheck-baseline.json", r#"{"version": 1, "findings": []}"#);
    let small = ["a.py", "b.py", "c.py", "d.py", "e.py"].map(|name| (name, BROKEN));
    project(&[&small[..], &[WIDE, baseline, ("lib/large.py", &large)]].concat())
}

const WRITERS: [&[&str]; 2] = [&["compat", "--write"], &["--write-baseline"]];

#[test]
fn a_full_disk_changes_nothing() {
    for arguments in WRITERS {
        let folder = to_repair();
        let before = contents(&folder);
        let mut full = command_after("trap '' XFSZ; ulimit -f 1", folder.path());
        assert_not_clean(&Run::of(full.args(arguments)), "cannot write ", "File too large");
        assert!(contents(&folder) == before);
    }
}

#[test]
fn a_kill_in_the_middle_of_a_write_loses_nothing_and_a_later_run_clears_up() {
    for arguments in WRITERS {
        let (folder, undisturbed) = (to_repair(), to_repair());
        let before = contents(&folder);
        let mut doomed = command_after("ulimit -c 0; ulimit -f 1", folder.path());
        assert_eq!(doomed.args(arguments).output().unwrap().status.signal(), Some(SIGXFSZ));
        let after = contents(&folder);
        assert!(before.iter().all(|(name, content)| after[name] == *content));
        for draft in after.keys().filter(|name| !before.contains_key(*name)) {
            File::open(folder.path().join(draft)).unwrap().set_modified(UNIX_EPOCH).unwrap();
        }

        for folder in [&folder, &undisturbed] {
            run(folder.path(), arguments);
        }
        assert!(contents(&folder) == contents(&undisturbed) && contents(&folder) != before);
    }
}

/// Starts a repair of many files, and stops it at a moment when it has drafts but no file is replaced.
fn stopped_while_drafting() -> (TempDir, Child) {
    let names = (0..300).map(|number| format!("k{number:03}.py")).collect::<Vec<_>>();
    let files = names.iter().map(|name| (&**name, BROKEN)).chain([WIDE]).collect::<Vec<_>>();
    loop {
        let folder = project(&files);
        let mut repair = command(folder.path());
        let mut child =
            repair.args(WRITERS[0]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let drafts = || fs::read_dir(&folder).unwrap().count() - files.len() - 1;
        while drafts() == 0 && child.try_wait().unwrap().is_none() {}
        signal(&child, "STOP");
        if (1..names.len()).contains(&drafts())
            && fs::read(folder.path().join("k000.py")).unwrap() == BROKEN.as_bytes()
        {
            return (folder, child);
        }
        // This machine was too quick for the signal.
        signal(&child, "CONT");
        child.wait().unwrap();
    }
}

fn signal(child: &Child, name: &str) {
    Command::new("sh").args(["-c", &format!("kill -{name} {}", child.id())]).output().unwrap();
}

#[test]
fn a_file_that_is_saved_during_a_repair_keeps_what_was_saved() {
    let (folder, mut child) = stopped_while_drafting();
    let saved = format!("{BROKEN}saved = 1\n");
    fs::write(folder.path().join("k000.py"), &saved).unwrap();
    signal(&child, "CONT");
    assert_eq!(child.wait().unwrap().code(), Some(2));
    assert_eq!(fs::read_to_string(folder.path().join("k000.py")).unwrap(), saved);
}

#[test]
fn an_interrupted_repair_leaves_no_draft() {
    let (folder, mut child) = stopped_while_drafting();
    signal(&child, "INT");
    signal(&child, "CONT");
    assert_eq!(child.wait().unwrap().signal(), Some(2));
    let mut names = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name());
    assert!(names.all(|name| !name.to_string_lossy().starts_with(".dslcheck-draft")));
}

#[test]
fn the_draft_of_a_run_that_is_at_work_is_left_alone() {
    let folder = to_repair();
    let draft = folder.path().join(".dslcheck-draft-other");
    fs::write(&draft, "").unwrap();
    assert_eq!(run(folder.path(), WRITERS[1]).status, 0);
    assert!(draft.exists());
}

#[test]
fn a_read_only_folder_changes_nothing() {
    let folder = to_repair();
    let before = contents(&folder);
    set_mode(&folder.path().join("lib"), 0o555);
    let done = run_unprivileged(folder.path(), WRITERS[0]);
    set_mode(&folder.path().join("lib"), 0o755);
    done.assert_refused("cannot write lib/large.py: Permission denied");
    assert!(contents(&folder) == before);
}

#[test]
fn a_repaired_file_keeps_its_mode_its_owner_and_its_links() {
    let folder = project(&[WIDE, (".real/a.py", BROKEN)]);
    let (real, link) = (folder.path().join(".real/a.py"), folder.path().join("a.py"));
    symlink(&real, &link).unwrap();
    // Only root can give a file away, as when a container works on a user's checkout.
    let _ = std::os::unix::fs::chown(&real, Some(4321), Some(4321));
    set_mode(&real, 0o750);
    let marks = || real.metadata().map(|file| (file.mode(), file.uid(), file.gid())).unwrap();
    let before = marks();
    assert_eq!(run(folder.path(), WRITERS[0]).status, 0);
    assert!(link.is_symlink() && fs::read_to_string(&real).unwrap() != BROKEN);
    assert_eq!(marks(), before);
}

#[test]
fn more_files_can_be_repaired_than_may_be_open() {
    let names = (0..100).map(|at| format!("m{at}.py")).collect_vec();
    let files = names.iter().map(|name| (&**name, BROKEN)).chain([WIDE]).collect_vec();
    let folder = project(&files);
    let mut few = command_after("ulimit -n 32", folder.path());
    let done = Run::of(few.env("RAYON_NUM_THREADS", "2").args(WRITERS[0]));
    assert_eq!((done.status, &*done.stderr), (0, ""));
}

#[test]
fn a_report_that_cannot_be_written_is_a_failure() {
    let folder = project(&[WIDE, CLEAN, ("a.py", BROKEN)]);
    for arguments in
        [&[CLEAN.0][..], &["--format", "json"], &["compat"], &["matrix"], &["history", "fmax"]]
    {
        let full = File::options().write(true).open("/dev/full").unwrap();
        Run::of(command(folder.path()).args(arguments).stdout(full))
            .assert_refused("No space left");
    }
}

#[test]
fn verify_waits_for_no_pipe() {
    let folder = project(&[RANGE, ("saved/notes.txt", "")]);
    for (name, arguments) in
        [("case.py", &["case.py:run"][..]), ("saved/record.json", &["--compare", "saved"])]
    {
        assert!(Command::new("mkfifo").arg(folder.path().join(name)).status().unwrap().success());
        let done = run(folder.path(), &[&["verify"], arguments].concat());
        assert!(done.status == 2 && done.stderr.contains("not a regular file"), "{}", done.stderr);
    }
}
