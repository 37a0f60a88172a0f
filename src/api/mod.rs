//! Questions to the snapshots: what a name is in each environment, which calls it takes, what could
//! replace it, and where one package's own uses of another fail.

mod admission;
mod callable;
mod classes;
mod failures;
#[cfg(any(test, fuzzing))]
pub(crate) mod in_memory;
mod refusals;
mod replacement;
mod requirements;
mod resolve;
mod route;
mod substitutes;
mod symbol;
mod timeline;

pub(crate) use callable::Callable;
pub(crate) use failures::Failure;
pub(crate) use refusals::Passed;
pub(crate) use symbol::{Link, Object, Symbol, SymbolId};
pub(crate) use timeline::Timeline;
