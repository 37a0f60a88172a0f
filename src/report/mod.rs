//! What each command prints, with a file for each format. Nothing else prints results.

pub(crate) mod cache;
mod causes;
pub(crate) mod check;
mod columns;
mod cure;
pub(crate) mod history;
pub(crate) mod manual;
mod markup;
pub(crate) mod matrix;
mod pins;
pub(crate) mod repair;
mod style;
mod text;
pub(crate) mod verify;
pub(crate) mod wheel;

pub(crate) use text::{counted, printable};
