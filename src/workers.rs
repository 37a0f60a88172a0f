//! The threads on which all work is done.

use anyhow::{Context, Result};

/// Syntax may nest 1,000 deep, and imports 200 deep on top of that. Only used pages cost memory.
const STACK_SIZE: usize = 256 << 20;

/// Runs a job on threads with large stacks. They end with it, so a Python process may fork later.
pub(crate) fn with_workers<T: Send>(job: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let pool = rayon::ThreadPoolBuilder::new().stack_size(STACK_SIZE).build();
    pool.context("cannot start threads")?.install(job)
}
