//! The timeline: which names exist in which releases, and with which signatures.
//!
//! `docs/signatures.md` describes the files.

mod admission;
mod body;
mod callable;
mod classes;
pub(crate) mod defaults;
mod exception;
mod fact;
mod failures;
mod header;
#[cfg(any(test, fuzzing))]
pub(crate) mod in_memory;
pub(crate) mod instructions;
mod layer;
mod package;
mod replacement;
mod resolve;
mod route;
mod sections;
mod signature;
mod spans;
mod store;
mod substitutes;
mod symbol;
mod timeline;
mod universe;
pub(crate) mod witnessed;

pub(crate) use body::{Action, Condition, Step, body_key};
pub(crate) use callable::Callable;
pub(crate) use exception::{Catches, Exception};
pub(crate) use fact::{Admission, Choices, Deprecation, EnumMembers, Fact, Key, Trigger};
pub(crate) use failures::Failure;
pub(crate) use package::{Build, Flavor, Package};
pub(crate) use signature::{CallShape, Kind, Mismatch, Parameter, Signature};
pub(crate) use store::{Recording, Store};
pub(crate) use symbol::{Link, Object, Symbol, SymbolId};
pub(crate) use timeline::Timeline;
pub(crate) use universe::{Environment, Universe};
