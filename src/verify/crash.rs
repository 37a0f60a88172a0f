//! Explains a child that left no report, from its exit status and what `faulthandler` wrote.

use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;

use super::record::{Cause, Failure};

pub(super) fn failure(status: Option<ExitStatus>, stack: &str, limit: Duration) -> Failure {
    match status.filter(|_| !stack.starts_with("Timeout")) {
        None => {
            Failure::new(Cause::Timeout, format!("it did not finish in {} s", limit.as_secs_f64()))
        }
        Some(status) => Failure::new(
            Cause::Crash,
            match status.code() {
                Some(code) => {
                    format!("the process exited with status {code} before it had finished")
                }
                None => format!("the process died of {status}").replace("signal: ", "signal "),
            },
        ),
    }
}

/// Whether native code ended the process on finding no driver, as torch's does in a destructor.
pub(super) fn is_for_want_of_driver(output: &str) -> bool {
    let last_words = output.rsplit_once("terminate called").map_or("", |(_, rest)| rest);
    ["no NVIDIA driver", "driver version is insufficient"].iter().any(|it| last_words.contains(it))
}

/// The files and lines of the main thread, innermost first. That thread is listed last.
pub(super) fn frames(stack: &str) -> impl Iterator<Item = (&Path, u32)> {
    let main = stack.rsplit("(most recent call first):").next().unwrap_or(stack);
    main.lines().filter_map(|line| {
        let (file, rest) = line.trim_start().strip_prefix("File \"")?.split_once("\", line ")?;
        Some((Path::new(file), rest.split(' ').next()?.parse().ok()?))
    })
}

/// The stack without pytest's frames and the runner's, which lie in `home`, and without the list of
/// every native module that was loaded.
pub(super) fn log(stack: &str, home: &Path) -> String {
    let own = format!("  File \"{}", home.display());
    let noise = [&own, "  File \"<string>\", line 1 in <module>", "Extension modules: "];
    let is_of_pytest = |line: &str| line.contains("/_pytest/") || line.contains("/pluggy/");
    let lines = stack.split_inclusive('\n').filter(|line| !is_of_pytest(line));
    lines.filter(|line| !noise.iter().any(|start| line.starts_with(start))).collect()
}
