//! What an import of a tracked package would really load, and what is wrong with its files.

use super::Distribution;
use super::faults::Fault;
use super::mend::Mend;
use super::wheels::Wheels;
use crate::packages::{Flavor, Package};

pub(crate) struct Install<'a> {
    /// The wheel whose release counts.
    pub(crate) loaded: &'a Distribution,
    pub(crate) flavors: Vec<Flavor>,
    pub(crate) damage: Option<Damage>,
}

#[derive(Clone)]
pub(crate) struct Damage {
    pub(crate) package: Package,
    /// The harmful ones come first.
    pub(crate) faults: Vec<Fault>,
    pub(crate) mend: Mend,
}

impl<'a> Install<'a> {
    /// `installed` is in the order that Python searches, and has every record of each name.
    pub(crate) fn of(package: Package, installed: &'a [Distribution]) -> Option<Self> {
        let wheels = Wheels::find(package, installed)?;
        let mut faults = wheels.faults(installed);
        let (shadow, has_faults) = (wheels.shadow(installed), !faults.is_empty());
        faults.splice(..0, shadow.iter().map(|shadow| shadow.fault.clone()));
        let damage = (!faults.is_empty()).then(|| Damage {
            package,
            mend: wheels.mend(installed, has_faults, shadow.as_ref()),
            faults,
        });
        let loaded = wheels.loaded().map(|(index, _)| wheels.all[index]).or(wheels.named());
        Some(Self { loaded: loaded.unwrap_or(wheels.all[0]), flavors: wheels.flavors(), damage })
    }
}
