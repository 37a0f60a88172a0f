//! One file for each kind of repair. They are methods of [`super::plan::Plan`].

mod adapting;
mod calls;
mod choice;
mod classes;
mod deprecations;
mod imported;
mod kernel_keywords;
mod names;
mod static_ranges;
mod strings;
mod templates;
mod version_tests;
