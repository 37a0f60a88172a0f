//! The check that reads all of each open file's project, on a thread of its own.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, unbounded};
use itertools::Itertools;

use super::documents::{Documents, is_python};
use super::marks::{Mark, marks_of};
use super::quick::Calibration;
use crate::check::{Request, check};
use crate::config::find_root;
use crate::workers::with_workers;

/// A check starts once nothing has changed for this long.
const PAUSE: Duration = Duration::from_millis(200);

pub(super) struct Checker(Sender<Documents>);

#[derive(Default)]
pub(super) struct Outcome {
    /// The texts that were checked.
    pub(super) documents: Documents,
    pub(super) marks: BTreeMap<PathBuf, Vec<Mark>>,
    pub(super) calibrations: BTreeMap<PathBuf, Calibration>,
    /// Why a project could not be checked.
    pub(super) failures: Vec<String>,
}

impl Checker {
    pub(super) fn start() -> (Self, Receiver<Outcome>) {
        let ((jobs, due), (done, outcomes)) = (unbounded(), unbounded());
        std::thread::spawn(move || {
            with_workers(move || {
                for first in &due {
                    let later = std::iter::from_fn(|| due.recv_timeout(PAUSE).ok());
                    done.send(Outcome::of(later.last().unwrap_or(first)))?;
                }
                Ok(())
            })
        });
        (Self(jobs), outcomes)
    }

    pub(super) fn schedule(&self, documents: &Documents) {
        // If the thread has ended, the server learns that from the outcomes.
        let _ = self.0.send(documents.clone());
    }
}

impl Outcome {
    fn of(documents: Documents) -> Self {
        let mut outcome = Self::default();
        let files = documents.python().cloned();
        for paths in files.into_group_map_by(|it| find_root(std::slice::from_ref(it))).values() {
            // An editor opens all kinds of files, so those that a plain run leaves out stay out.
            match check(&Request { force_exclude: true, ..documents.request_to_show(paths) }) {
                Ok(checked) => {
                    let mut marks = marks_of(&checked);
                    for path in paths {
                        let own = marks.get(path).map_or(&[][..], Vec::as_slice);
                        let calibration = Calibration::new(&documents, &checked, path, own);
                        outcome.calibrations.extend(calibration.map(|it| (path.clone(), it)));
                    }
                    // To have the requirements open is not to ask about every file.
                    marks.retain(|path, _| paths.contains(path) || !is_python(path));
                    outcome.marks.append(&mut marks);
                }
                Err(error) => outcome.failures.push(format!("{error:#}")),
            }
        }
        Self { documents, ..outcome }
    }
}
