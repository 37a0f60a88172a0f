//! Runs a job for Python: without the GIL, open to Ctrl-C, and failing with the right exception.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{io, thread};

use pyo3::import_exception;
use pyo3::prelude::*;

use crate::history::UnknownName;
use crate::workers::with_workers;

import_exception!(dslcheck._errors, Error);
import_exception!(dslcheck._errors, ArgumentError);
import_exception!(dslcheck._errors, FileError);
import_exception!(dslcheck._errors, UnknownNameError);

const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// A signal's exception ends the wait. The job then finishes unobserved, so it must only read.
pub(super) fn run_job<T: Send + 'static>(
    py: Python,
    job: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> PyResult<T> {
    let (sender, mut receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || drop(sender.send(with_workers(job))))?;
    loop {
        let waiting = &mut receiver;
        match py.detach(move || waiting.recv_timeout(SIGNAL_INTERVAL)) {
            Ok(outcome) => return outcome.map_err(exception),
            Err(RecvTimeoutError::Timeout) => py.check_signals()?,
            Err(RecvTimeoutError::Disconnected) => {
                return Err(Error::new_err(
                    "dslcheck crashed, as stderr shows; please report this",
                ));
            }
        }
    }
}

pub(super) fn exception(error: anyhow::Error) -> PyErr {
    let error = match error.downcast::<PyErr>() {
        Ok(exception) => return exception,
        Err(error) => error,
    };
    let message = format!("{error:#}");
    if let Some(unknown) = error.downcast_ref::<UnknownName>() {
        UnknownNameError::new_err((message, unknown.near.clone()))
    } else if error.chain().any(<dyn std::error::Error>::is::<io::Error>) {
        FileError::new_err(message)
    } else {
        Error::new_err(message)
    }
}
