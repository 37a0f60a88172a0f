//! Embeds the snapshots and the Python packages that run inside sandboxes.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use walkdir::WalkDir;

#[path = "src/snapshots/sections.rs"]
mod sections;

fn main() {
    let root = env::var("CARGO_MANIFEST_DIR").expect("cargo sets it");
    let (root, out) = (Path::new(&root), env::var("OUT_DIR").expect("cargo sets it"));
    let generate = |name: &str, code: String| {
        let file = Path::new(&out).join(format!("{name}.rs"));
        fs::write(file, code).expect("the build folder is writable");
    };
    generate("embedded", snapshots(root));
    for package in ["introspect", "runner"] {
        generate(package, python_files(&root.join("python/dslcheck").join(package)));
    }
}

/// Each with an index, so that start-up reads none of its text.
fn snapshots(root: &Path) -> String {
    let folder = root.join("signatures");
    println!("cargo::rerun-if-changed={}", folder.display());
    let mut code = String::from("&[\n");
    for entry in WalkDir::new(folder).sort_by_file_name() {
        let path = entry.expect("the snapshots are part of the source").into_path();
        let name = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".txt"));
        let Some(package) = name else { continue };
        let text = fs::read_to_string(&path).expect("the snapshots are part of the source");
        assert!(!text.contains('\r'), "{} has CRLF", path.display());
        let index: Vec<_> = sections::scan(&text).collect();
        let path = path.to_str().expect("the source path is UTF-8");
        writeln!(code, "({package:?}, include_str!({path:?}), &{index:?}),")
            .expect("a string grows");
    }
    code + "]"
}

fn python_files(folder: &Path) -> String {
    println!("cargo::rerun-if-changed={}", folder.display());
    let mut code = String::from("&[\n");
    for entry in WalkDir::new(folder).sort_by_file_name() {
        let path = entry.expect("the package is part of the source").into_path();
        if path.extension().is_none_or(|extension| extension != "py") {
            continue;
        }
        let name = path.strip_prefix(folder).ok().and_then(Path::to_str).expect("names are UTF-8");
        let path = path.to_str().expect("the source path is UTF-8");
        writeln!(code, "({name:?}, include_str!({path:?})),").expect("a string grows");
    }
    code + "]"
}
