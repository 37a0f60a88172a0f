//! Indexes the snapshots under `signatures/`, so that start-up reads none of their text.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

#[path = "src/signatures/sections.rs"]
mod sections;

fn main() {
    let root = env::var("CARGO_MANIFEST_DIR").expect("cargo sets it");
    let mut code = String::from("[\n");
    for package in ["nvidia-cutlass-dsl", "quack-kernels"] {
        let path = Path::new(&root).join(format!("signatures/{package}.txt"));
        println!("cargo::rerun-if-changed={}", path.display());
        let text = fs::read_to_string(&path).expect("the snapshots are part of the source");
        assert!(!text.contains('\r'), "{} has CRLF", path.display());
        let index: Vec<_> = sections::scan(&text).collect();
        let path = path.to_str().expect("the source path is UTF-8");
        writeln!(code, "(include_str!({path:?}), &{index:?}),").expect("a string grows");
    }
    code.push(']');
    let out = env::var("OUT_DIR").expect("cargo sets it");
    fs::write(Path::new(&out).join("embedded.rs"), code).expect("the build folder is writable");
}
