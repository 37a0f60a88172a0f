//! What a package exports, anyone may call. The module that defines it may be loaded only later.

use rustc_hash::FxHashMap;

use crate::analysis::program::Program;
use crate::analysis::uses::Offer;
use crate::analysis::value::{Atom, Value};
use crate::analysis::{Edge, Record};
use crate::project::ModuleId;

/// By the module that each is waiting for.
#[derive(Default)]
pub(super) struct Offers(FxHashMap<ModuleId, Vec<Offer>>);

impl Offers {
    /// Takes the offers of top levels that have just run, and returns the edges that are now known.
    pub(super) fn settle(&mut self, program: &Program, tops: &mut [Record]) -> Option<Record> {
        let mut work = Vec::new();
        for top in tops {
            work.append(&mut top.offers);
            work.extend(top.loaded.and_then(|module| self.0.remove(&module)).into_iter().flatten());
        }
        let mut record = Record::default();
        for offer in work {
            let value = program.follow_reexports(offer.module, &offer.name, |_| {});
            let (module, name) = match value.as_ref().and_then(|value| value.one()) {
                Some(Atom::Pending(module, name)) => (*module, name.clone()),
                _ => (offer.module, offer.name),
            };
            if program.summary(module).is_none() {
                self.0.entry(module).or_default().push(Offer { site: offer.site, module, name });
                continue;
            }
            for (envs, atom) in value.iter().flat_map(Value::parts) {
                let Some(target) = program.node_of(atom) else { continue };
                let mut site = offer.site.clone();
                site.reach &= envs;
                record.edges.push(Edge { site, target, runs: false });
            }
        }
        (!record.edges.is_empty()).then_some(record)
    }
}
