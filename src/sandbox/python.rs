//! Finds the interpreter that releases are installed for and run with.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

use super::run;

/// The one version that every release supports, so snapshots are recorded with it.
pub(super) const PREFERRED: &str = "3.12";

/// What a child may keep of our environment. Variables such as `CUTE_DSL_ARCH` and `PYTHONPATH`
/// would change what it sees.
const INHERITED: [&str; 5] = ["PATH", "LD_LIBRARY_PATH", "SYSTEMROOT", "TMPDIR", "USER"];

pub(crate) struct Python {
    pub(super) executable: PathBuf,
    /// Such as `3.12`.
    pub(crate) version: String,
}

impl Python {
    pub(crate) fn find(chosen: Option<&Path>) -> Result<Self> {
        if let Some(path) = chosen {
            return Self::at(path).with_context(|| format!("cannot use {}", path.display()));
        }
        let ask = |program: &str, arguments: &[&str]| {
            let answer = run(Command::new(program).args(arguments), "find Python").ok()?;
            Some(PathBuf::from(answer.lines().last()?))
        };
        let name = format!("python{PREFERRED}");
        let preferred = Self::at(Path::new(&name)).ok();
        let preferred = preferred
            .or_else(|| Self::at(&ask("pyenv", &["whence", "--path", &name])?).ok())
            .or_else(|| Self::at(&ask("uv", &["python", "find", PREFERRED])?).ok());
        let any = || ["python3", "python"].iter().find_map(|name| Self::at(Path::new(name)).ok());
        preferred.or_else(any).with_context(|| {
            format!("found no Python; install Python {PREFERRED}, or name one with --python")
        })
    }

    /// The one that the user's shell would start, for when its packages are wanted.
    pub(crate) fn active(chosen: Option<&Path>) -> Result<Self> {
        let on_path = || ["python3", "python"].iter().find_map(|name| Self::at(name.as_ref()).ok());
        chosen.is_none().then(on_path).flatten().map_or_else(|| Self::find(chosen), Ok)
    }

    /// The major CUDA version that this machine's driver supports, if it has one. `nvidia-smi`
    /// would not know of a compatibility package that a container loads in the driver's place.
    pub(crate) fn driver_cuda(&self) -> Option<u32> {
        let script = "import ctypes; version = ctypes.c_int(); \
            ctypes.CDLL('libcuda.so.1').cuDriverGetVersion(ctypes.byref(version)); \
            print(version.value // 1000)";
        let answer = run(self.bare().args(["-I", "-c", script]), "ask the driver").ok()?;
        answer.trim().parse().ok().filter(|major| *major > 0)
    }

    fn at(path: &Path) -> Result<Self> {
        let script = "import sys; print(*sys.version_info[:2], sys.executable)";
        let answer = run(Command::new(path).args(["-I", "-c", script]), "read its version")?;
        let mut words = answer.trim_end().splitn(3, ' ');
        match (words.next(), words.next().map(str::parse::<u32>), words.next()) {
            (Some("3"), Some(Ok(minor @ 10..)), Some(executable)) => {
                Ok(Self { executable: executable.into(), version: format!("3.{minor}") })
            }
            _ => bail!("the DSL needs Python 3.10 or later"),
        }
    }

    pub(crate) fn is_preferred(&self) -> bool {
        self.version == PREFERRED
    }

    /// A child that sees no installed package, and keeps the user's variables except those that
    /// steer Python or the DSL. `CUTE_DSL_DRYRUN`, for one, would make every kernel do nothing.
    pub(crate) fn bare(&self) -> Command {
        let mut command = Command::new(&self.executable);
        let is_steering = |name: &str| name.starts_with("PYTHON") || name.starts_with("CUTE_DSL_");
        let kept = env::vars_os().filter(|(name, _)| !is_steering(&name.to_string_lossy()));
        command.args(["-S", "-s", "-u"]).env_clear().envs(kept).env("PYTHONHASHSEED", "0");
        command
    }

    /// A child that sees no installed package and no setting of the user's. `home` is its
    /// working folder, where it may leave what it likes.
    pub(crate) fn isolated(&self, home: &Path) -> Command {
        let mut command = Command::new(&self.executable);
        let kept = env::vars_os().filter(|(name, _)| INHERITED.map(OsStr::new).contains(&&**name));
        command.args(["-S", "-s"]).current_dir(home).env_clear().envs(kept);
        command.env("HOME", home).env("PYTHONHASHSEED", "0");
        command
    }
}
