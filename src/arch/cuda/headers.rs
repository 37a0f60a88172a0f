//! Reads CUDA sources, each once, and finds the project's own headers.

use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::lexer::{Token, lex};
use super::storage::Storage;
use crate::config::directive::{self, Directive};
use crate::finding::Rule;
use crate::gpu::Arch;
use crate::source::{Location, Source, absolute, shown};

/// Where builds usually tell the compiler to look, in each folder above a file.
const INCLUDE_FOLDERS: [&str; 4] = ["", "include", "src", "csrc"];
/// Their headers hold every instruction, each behind a guard of its own.
const LIBRARIES: [&str; 5] = ["cute", "cutlass", "cuda", "cub", "thrust"];
const VENDORED: [&str; 5] = ["3rdparty", "third_party", "third-party", "thirdparty", "external"];

pub(super) struct File {
    pub(super) path: PathBuf,
    pub(super) source: Arc<Source>,
    pub(super) tokens: Vec<Token>,
    /// From `// dslcheck: arch`.
    pub(super) architectures: Option<Vec<Arch>>,
    /// The lines under `// dslcheck: ignore`.
    pub(super) ignored: FxHashSet<usize>,
}

pub(super) struct Files<'a> {
    storage: Storage<'a>,
    read: FxHashMap<PathBuf, Rc<File>>,
    found: FxHashMap<(PathBuf, String), Option<PathBuf>>,
    /// Every file under the root, by its name, once a header has needed that.
    by_name: Option<FxHashMap<std::ffi::OsString, Vec<PathBuf>>>,
    pub(super) problems: Vec<(Location, String)>,
}

impl File {
    pub(super) fn text(&self, token: &Token) -> &str {
        &self.source.text[token.span.clone()]
    }
}

impl<'a> Files<'a> {
    pub(super) fn new(storage: Storage<'a>) -> Self {
        let (read, found) = (FxHashMap::default(), FxHashMap::default());
        Self { storage, read, found, by_name: None, problems: Vec::new() }
    }

    /// A file that cannot be read is empty, and leaves a problem.
    pub(super) fn read(&mut self, path: &Path) -> Rc<File> {
        // Links could give one header endless names.
        let identity = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        if let Some(known) = self.read.get(&identity) {
            return known.clone();
        }
        let (text, problem) = self
            .storage
            .read(path)
            .map_or_else(|why| (String::new(), Some(why)), |text| (text, None));
        let source = Source::new(shown(path), text);
        self.problems.extend(problem.map(|why| (Location::at(&source, 0..0), why)));
        let (tokens, comments) = lex(&source.text);
        let mut file = File {
            path: path.into(),
            source,
            tokens,
            architectures: None,
            ignored: FxHashSet::default(),
        };
        for comment in comments {
            self.obey(&mut file, comment);
        }
        self.read.entry(identity).or_insert(Rc::new(file)).clone()
    }

    fn obey(&mut self, file: &mut File, comment: std::ops::Range<usize>) {
        let text = file.source.text[comment.clone()].trim_matches(['/', '*']);
        let location = Location::at(&file.source, comment.clone());
        for directive in directive::parse(text) {
            match directive {
                Ok(Directive::Arch(listed)) => file.architectures = Some(listed),
                Ok(Directive::Ignore(rules))
                    if rules.is_empty() || rules.contains(&Rule::UnsupportedArch.name()) =>
                {
                    let before = file.source.line_span(location.line()).start..comment.start;
                    let is_alone = file.source.text[before].trim().is_empty();
                    file.ignored.insert(location.line() + usize::from(is_alone));
                }
                Ok(_) => {}
                Err(why) => self.problems.push((location.clone(), why)),
            }
        }
    }

    /// The header that `#include` means, if it is the project's own.
    pub(super) fn include(&mut self, from: &File, name: &str) -> Option<Rc<File>> {
        let key = (from.path.parent()?.to_path_buf(), name.to_string());
        if !self.found.contains_key(&key) {
            let found = self.find(&key.0, Path::new(name));
            self.found.insert(key.clone(), found);
        }
        let path = self.found[&key].clone()?;
        Some(self.read(&path))
    }

    /// The source that a build in `builder` names. Of several namesakes it is the nearest, if one is.
    pub(super) fn named_by(&mut self, builder: &Path, name: &str) -> Option<Rc<File>> {
        let (storage, name) =
            (self.storage, Path::new(name.trim_start_matches("./").trim_start_matches("../")));
        let namesakes =
            self.by_name.get_or_insert_with(|| storage.list()).get(name.file_name()?)?;
        let nearness = |path: &&PathBuf| shared_folders(path, builder);
        let nearest = namesakes.iter().filter(|path| path.ends_with(name)).max_set_by_key(nearness);
        let path = nearest.into_iter().exactly_one().ok()?.clone();
        (!is_vendored(&path, builder)).then(|| self.read(&path))
    }

    fn find(&mut self, folder: &Path, name: &Path) -> Option<PathBuf> {
        if name.is_absolute() || LIBRARIES.iter().any(|library| name.starts_with(library)) {
            return None;
        }
        let (storage, root) = (self.storage, self.storage.root);
        let above =
            folder.ancestors().take_while(|above| *above == folder || above.starts_with(root));
        let mut places = above
            .cartesian_product(INCLUDE_FOLDERS)
            .map(|(above, inner)| absolute(&above.join(inner).join(name)));
        let found = places.find(|path| storage.has(path)).or_else(|| {
            let namesakes =
                self.by_name.get_or_insert_with(|| storage.list()).get(name.file_name()?)?;
            namesakes.iter().filter(|path| path.ends_with(name)).exactly_one().ok().cloned()
        })?;
        (!is_vendored(&found, folder)).then_some(found)
    }
}

fn shared_folders(first: &Path, second: &Path) -> usize {
    first.components().zip(second.components()).take_while(|(a, b)| a == b).count()
}

/// Whether the way from one place to a file leads into somebody else's code.
fn is_vendored(file: &Path, from: &Path) -> bool {
    let mut way = file.iter().skip(shared_folders(file, from));
    way.any(|part| VENDORED.iter().any(|name| part == *name))
}
