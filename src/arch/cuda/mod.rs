//! Finds tcgen05 and wgmma instructions in CUDA sources, for the architectures that lack them.
//!
//! It preprocesses each file that is named or built once for each of its architectures, and compiles nothing.

mod condition;
mod headers;
mod instruction;
mod lexer;
mod offers;
mod storage;
mod unit;

use std::collections::BTreeMap;

use itertools::Itertools;

use self::headers::Files;
pub(crate) use self::instruction::Instruction;
pub(crate) use self::offers::BadOffer;
use self::storage::Storage;
use self::unit::Unit;
use crate::gpu::Arch;
use crate::project::Project;
use crate::source::Location;

#[derive(Default)]
pub(crate) struct Scan {
    pub(crate) refusals: Vec<Refusal>,
    pub(crate) bad_offers: Vec<BadOffer>,
    /// What could not be read.
    pub(crate) problems: Vec<(Location, String)>,
    /// The starts of the files that have no architecture.
    pub(crate) undeclared: Vec<Location>,
    /// Some file has one.
    pub(crate) is_declared: bool,
}

/// An instruction, or something built on one, that some architectures come to and lack.
pub(crate) struct Refusal {
    pub(crate) hit: Hit,
    pub(crate) architectures: Vec<Arch>,
    /// A named file that includes it, if it is in another.
    pub(crate) included_by: Option<String>,
}

pub(crate) struct Hit {
    pub(crate) location: Location,
    pub(crate) instruction: Instruction,
    /// A test of the architecture around it that could not be evaluated.
    pub(crate) gate: Option<Location>,
}

impl Hit {
    pub(crate) fn name(&self) -> &str {
        &self.location.source.text[self.location.range]
    }

    /// CUTLASS's schedules are empty types, which shared headers name without building a kernel.
    pub(crate) fn is_schedule(&self) -> bool {
        self.name().starts_with("KernelTma")
    }
}

impl Scan {
    pub(crate) fn of(project: &Project) -> Self {
        let (mut scan, mut files) = (Self::default(), Files::new(Storage::of(project)));
        let mut refusals = BTreeMap::new();
        for listed in &project.cuda_files {
            let file = files.read(&listed.path);
            let declared = file.architectures.as_ref().unwrap_or(&listed.architectures);
            scan.is_declared |= !declared.is_empty();
            scan.undeclared.extend(declared.is_empty().then(|| Location::at(&file.source, 0..0)));
            for (&arch, hit) in declared.iter().flat_map(|arch| {
                Unit::scan(&mut files, &file, *arch).into_iter().map(move |hit| (arch, hit))
            }) {
                let Location { source, range } = &hit.location;
                let key = (source.path.clone(), range.start(), hit.instruction, hit.gate.is_some());
                let included_by =
                    (source.path != file.source.path).then(|| file.source.path.clone());
                let new = Refusal { hit, architectures: Vec::new(), included_by };
                refusals.entry(key).or_insert(new).architectures.push(arch);
            }
        }
        for mut refusal in refusals.into_values() {
            refusal.architectures = refusal.architectures.into_iter().sorted().dedup().collect();
            scan.refusals.push(refusal);
        }
        scan.bad_offers = offers::judge(project, &mut files);
        scan.problems = files.problems;
        scan
    }
}
