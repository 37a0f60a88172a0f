//! Runs a child that may crash, hang or print without end.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread;
use std::time::Duration;

/// Only the end of a longer log is kept.
const LOG_BYTES: usize = 64 << 10;
const POLL: Duration = Duration::from_millis(20);
/// How long to wait for the last output, which a process that has left the group may hold up.
const DRAIN: Duration = Duration::from_secs(2);

pub(crate) struct Ending {
    /// `None` if it had to be killed.
    pub(crate) status: Option<ExitStatus>,
    /// Its stdout and stderr, as they came.
    pub(crate) log: String,
}

/// The child leads a process group, and its stdin stays open for as long as we care about it. It
/// should end that group when stdin closes, which also happens if this process is killed.
///
/// `may_go_on` is asked many times a second, with the child's process id.
pub(crate) fn supervise(
    mut command: Command,
    mut may_go_on: impl FnMut(u32) -> bool,
) -> io::Result<Ending> {
    let (mut reader, writer) = io::pipe()?;
    command.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer);
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let mut child = command.spawn()?;
    // It holds the writing ends of the pipe.
    drop(command);

    let log = Arc::new(Mutex::new(VecDeque::new()));
    let (reading, drained) = mpsc::channel::<()>();
    let written = Arc::clone(&log);
    thread::spawn(move || {
        let mut chunk = [0; 8192];
        while let Ok(count @ 1..) = reader.read(&mut chunk) {
            let mut log = written.lock().unwrap_or_else(PoisonError::into_inner);
            log.extend(&chunk[..count]);
            let excess = log.len().saturating_sub(LOG_BYTES);
            log.drain(..excess);
        }
        drop(reading);
    });

    let mut status = child.try_wait()?;
    while status.is_none() && may_go_on(child.id()) {
        thread::sleep(POLL);
        status = child.try_wait()?;
    }
    drop(child.stdin.take());
    if status.is_none() {
        // Not waited for: a process that is stuck in the GPU's driver outlives even SIGKILL.
        child.kill()?;
    }
    let _ = drained.recv_timeout(DRAIN);
    let mut log = log.lock().unwrap_or_else(PoisonError::into_inner);
    Ok(Ending { status, log: String::from_utf8_lossy(log.make_contiguous()).into_owned() })
}
