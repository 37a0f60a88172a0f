//! The files that say which names exist in which releases, and with which signatures.
//!
//! `docs/signatures.md` describes the format.

pub(crate) mod defaults;
mod exception;
mod fact;
mod header;
pub(crate) mod instructions;
mod layer;
pub(crate) mod record;
mod sections;
mod signature;
mod steps;
pub(crate) mod store;
pub(crate) mod tracing;
pub(crate) mod witnessed;

pub(crate) use exception::{Catches, Exception};
pub(crate) use fact::{
    Admission, Choices, Deprecation, EnumMembers, Fact, Key, Receiver, Refusal, Trigger,
};
pub(crate) use layer::{Layer, Line};
pub(crate) use signature::{CallShape, Kind, Mismatch, Parameter, Signature};
pub(crate) use steps::{Action, Condition, Step, body_key};
pub(crate) use store::{Recording, Store};
