//! Turns findings into edits and adapters.
//!
//! | Part | Job |
//! |---|---|
//! | [`rounds`] | Checks, repairs and checks again, in memory, until nothing more changes |
//! | [`plan`], [`repairs`] | One round: the edits for each finding |
//! | [`adapters`] | The code that bridges releases, in a generated module or in the file itself |
//! | [`placement`] | Which of those two a file gets |
//! | [`coverage`], [`reliance`] | What must keep working: which releases, and which other files |
//! | [`pins`] | Narrows the requirements, for what no edit repairs |
//! | [`files`] | Writes the result, without losing anything |

mod adapters;
mod coverage;
mod editor;
mod files;
mod imports;
mod index;
pub(crate) mod pins;
mod placement;
mod plan;
mod reliance;
mod repairs;
mod rounds;
mod spelled;
mod unused;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail};

pub(crate) use files::Change;

use self::files::SavedMeanwhile;
use crate::archive::Archive;
use crate::check::{Checked, Request};
use crate::finding::{Finding, Rule};

/// How often a repair starts again because a file was saved while it was being worked out.
const RETRIES: usize = 2;

pub(crate) struct Options {
    /// One module for all adapters.
    pub(crate) output: Option<PathBuf>,
    /// Repair deprecations too, even where they are only warnings.
    pub(crate) deprecated: bool,
    /// Narrow the requirements, for the errors that are left.
    pub(crate) pin: bool,
}

pub(crate) struct Repair {
    /// What to write, to the files for which the request had no text of its own.
    pub(crate) changes: Vec<Change>,
    /// The same as text, for all files.
    pub(crate) rewrites: Vec<Rewrite>,
    /// What was done, and at how many sites.
    pub(crate) done: Vec<(String, usize)>,
    /// What became of the adapters that were there before.
    pub(crate) remarks: Vec<String>,
    pub(crate) had_errors: bool,
    /// The check of the repaired project.
    pub(crate) after: Checked,
    /// For each finding that was to be repaired and is left, by its index, why.
    pub(crate) refusals: BTreeMap<usize, String>,
    /// What `--pin` did to the requirements.
    pub(crate) pins: pins::Pins,
}

pub(crate) struct Rewrite {
    pub(crate) path: PathBuf,
    /// `None` for a new file.
    pub(crate) before: Option<String>,
    pub(crate) after: String,
}

impl Options {
    pub(crate) fn wants(&self, finding: &Finding) -> bool {
        finding.is_error() || self.deprecated && finding.rule == Rule::Deprecated
    }
}

/// Works out the repair, and writes nothing.
pub(crate) fn repair(request: &Request, options: &Options) -> Result<Repair> {
    if request.paths.iter().any(|path| Archive::has_extension(path) && path.is_file()) {
        bail!("a wheel cannot be repaired; name the sources that it was built from");
    }
    let repair_code = |request: Request| {
        for _ in 0..RETRIES {
            match rounds::settle(&request, options) {
                Err(error) if error.is::<SavedMeanwhile>() => {}
                outcome => return outcome,
            }
        }
        rounds::settle(&request, options)
    };
    if options.pin {
        pins::repair_and_pin(request.clone(), &repair_code)
    } else {
        repair_code(request.clone())
    }
}
