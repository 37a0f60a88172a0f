//! Decides what is reported about each subject, and at which level.

use itertools::Itertools;

use super::scan::{Module, Scanned};
use super::verdicts::{Excuse, Standing, are_twins, serves};
use super::{Criteria, Finding, Kind, Level, Verdict, remedy, wording};
use crate::gpu::{Coverage, Gap, Gpu};

const MISSING_IMAGE: &str = "missing-image";
const UNREADABLE_BINARY: &str = "unreadable-binary";
const OLD_DRIVER: &str = "old-driver";

#[cfg(test)]
pub(crate) const RULES: [&str; 3] = [MISSING_IMAGE, OLD_DRIVER, UNREADABLE_BINARY];

/// With more modules at fault than this, the help does not spell out an `--allow` for each.
const MOST_SPELLED_OUT: usize = 3;

/// Errors first. Within a level, in the order of the subjects and of their files.
pub(super) fn all(
    subjects: &[Scanned],
    standings: &[Vec<Standing>],
    criteria: &Criteria,
    gpus: &[Gpu],
) -> Vec<Finding> {
    let modules = || subjects.iter().flat_map(|subject| &subject.modules);
    let unused = criteria.allow.iter().filter(|glob| !modules().any(|module| module.matches(glob)));
    let unused =
        unused.map(|glob| format!("`--allow {}` matches no module", glob.glob())).collect_vec();

    let mut findings = Vec::new();
    for (subject, standings) in subjects.iter().zip(standings) {
        let at_fault =
            (0..gpus.len()).map(|gpu| count_at_fault(subject, &standings[gpu], gpu)).collect();
        let review = Review { subject, standings, at_fault, criteria, gpus };
        findings.extend(review.unread().chain(review.no_device_code()));
        for (index, module) in subject.modules.iter().enumerate() {
            findings.extend(review.images(index));
            findings.extend(review.old_driver(module));
        }
    }
    let is_gap = |it: &&mut Finding| it.rule == MISSING_IMAGE && it.level == Level::Error;
    findings.iter_mut().filter(is_gap).for_each(|finding| finding.notes.extend_from_slice(&unused));
    findings.sort_by_key(|finding| finding.level);
    findings
}

/// The modules that cannot run on a GPU, and have no excuse.
fn count_at_fault(subject: &Scanned, standing: &Standing, gpu: usize) -> usize {
    let modules = subject.modules.iter().zip(&standing.excuses);
    modules.filter(|(module, excuse)| excuse.is_none() && !serves(&module.coverage[gpu])).count()
}

struct Review<'a> {
    subject: &'a Scanned,
    /// This and the next are for each GPU.
    standings: &'a [Standing],
    at_fault: Vec<usize>,
    criteria: &'a Criteria,
    gpus: &'a [Gpu],
}

/// GPUs that a module fails in the same way share a finding.
#[derive(PartialEq)]
struct Case<'a> {
    level: Level,
    coverage: &'a Coverage,
    excuse: Option<Excuse>,
    /// Other modules of the subject have an image.
    is_alone: bool,
}

impl Review<'_> {
    fn finding(&self, rule: &'static str, level: Level, path: &str, message: String) -> Finding {
        Finding {
            rule,
            level,
            target: self.subject.name.clone(),
            path: path.into(),
            symbol: String::new(),
            message,
            family: None,
            label: String::new(),
            notes: Vec::new(),
            help: None,
            gpus: Vec::new(),
        }
    }

    fn unread(&self) -> impl Iterator<Item = Finding> {
        let unreadable = self.subject.unreadable.iter().map(|(path, why)| {
            self.finding(UNREADABLE_BINARY, Level::Error, path, format!("cannot be read: {why}"))
        });
        let level = if self.subject.modules.is_empty() { Level::Error } else { Level::Warning };
        let nested = self.subject.nested.iter().map(move |path| Finding {
            help: Some("unpack the outer archive, and name the wheels in it".into()),
            ..self.finding(
                UNREADABLE_BINARY,
                level,
                path,
                "a wheel within an archive is not read".into(),
            )
        });
        unreadable.chain(nested)
    }

    /// A subject that fails, though none of its modules does.
    fn no_device_code(&self) -> Option<Finding> {
        let subject = self.subject;
        let is_blameless = |gpu: &usize| {
            let mut own = subject.modules.iter().filter(|module| !module.is_vendored);
            self.standings[*gpu].verdict == Verdict::Missing
                && own.all(|it| serves(&it.coverage[*gpu]))
        };
        let gpus = (0..self.gpus.len()).filter(is_blameless).collect_vec();
        let message = match &subject.modules[..] {
            _ if gpus.is_empty() => return None,
            [] => "holds no device code",
            _ => "holds no kernels of its own, only those of vendored libraries",
        };
        let unseen =
            "code that is compiled at run time, by Triton, the DSL or NVRTC, cannot be seen here";
        Some(Finding {
            notes: [unseen.to_owned()].into_iter().chain(self.odd_one_out(&gpus)).collect(),
            help: Some("if it should hold kernels, see whether its build found nvcc".into()),
            gpus: self.names(&gpus),
            ..self.finding(MISSING_IMAGE, Level::Error, &subject.name, message.into())
        })
    }

    fn case(&self, index: usize, gpu: usize) -> Option<Case<'_>> {
        let (coverage, standing) =
            (&self.subject.modules[index].coverage[gpu], &self.standings[gpu]);
        let (excuse, is_alone) = (standing.excuses[index], standing.verdict != Verdict::Missing);
        let fails = !serves(coverage)
            || matches!(coverage, Coverage::Partial(gap) if gap.cured_by.is_some());
        let level = match (coverage, excuse) {
            (Coverage::Cubin, _) => return None,
            // To excuse every module would be to pass a wheel that cannot run.
            (_, Some(_)) if fails && !is_alone && self.at_fault[gpu] == 0 => Level::Error,
            (_, Some(Excuse::Allowed)) => return None,
            (_, Some(Excuse::NoKernels)) if !fails => return None,
            (Coverage::Ptx { .. }, _) | (_, Some(Excuse::NoKernels | Excuse::Dispatches)) => {
                Level::Note
            }
            // Who installed a package cannot know which of its modules are meant for their GPU.
            (_, None) if fails && !(is_alone && self.subject.kind == Kind::Distribution) => {
                Level::Error
            }
            (_, None | Some(Excuse::OtherVariant)) => Level::Warning,
        };
        Some(Case { level, coverage, excuse, is_alone: is_alone && !serves(coverage) })
    }

    fn images(&self, index: usize) -> Vec<Finding> {
        let mut cases: Vec<(Case, Vec<usize>)> = Vec::new();
        for gpu in 0..self.gpus.len() {
            let Some(case) = self.case(index, gpu) else { continue };
            match cases.iter_mut().find(|(known, _)| *known == case) {
                Some((_, gpus)) => gpus.push(gpu),
                None => cases.push((case, vec![gpu])),
            }
        }
        let module = &self.subject.modules[index];
        cases.iter().map(|(case, gpus)| self.describe(module, case, gpus)).collect()
    }

    fn describe(&self, module: &Module, case: &Case, indexes: &[usize]) -> Finding {
        let gpus = indexes.iter().map(|index| &self.gpus[*index]).collect_vec();
        let message = wording::message(case.coverage, &gpus, self.criteria.driver);
        let mut finding = self.finding(MISSING_IMAGE, case.level, &module.path, message);
        finding.gpus = self.names(indexes);
        finding.family = wording::family(case.coverage, &gpus);
        finding.label = wording::label(module, case.coverage);
        finding.notes.extend(case.excuse.map(wording::excuse));
        let (Coverage::Partial(gap) | Coverage::Missing(gap)) = case.coverage else {
            return finding;
        };
        finding.symbol = gap.kernel.clone().unwrap_or_default();
        if case.level != Level::Note {
            finding.notes.extend(wording::affected(&gpus));
            finding.notes.extend(remedy::near_miss(&module.code, gap, &gpus));
            finding.notes.extend(remedy::toolkit(gap, &gpus));
            finding.notes.extend(self.odd_one_out(indexes));
            finding.help = Some(self.help(module, case, gap, indexes));
        }
        finding
    }

    fn help(&self, module: &Module, case: &Case, gap: &Gap, indexes: &[usize]) -> String {
        let gpus = indexes.iter().map(|index| &self.gpus[*index]).collect_vec();
        if self.subject.kind == Kind::Distribution {
            return remedy::reinstall(gap, &gpus);
        }
        let rebuild = remedy::rebuild(gap, &gpus);
        if case.excuse.is_some() || !(case.is_alone || serves(case.coverage)) {
            return rebuild;
        }
        let is_few = indexes.iter().all(|gpu| self.at_fault[*gpu] <= MOST_SPELLED_OUT);
        format!("{rebuild}; {}", remedy::allow(is_few.then(|| module.file_name())))
    }

    fn odd_one_out(&self, gpus: &[usize]) -> Option<String> {
        let odd = gpus
            .iter()
            .filter_map(|gpu| Some((&self.gpus[*gpu], self.standings[*gpu].outdone_by?)));
        let (gpus, counts): (Vec<_>, Vec<_>) = odd.unzip();
        Some(wording::odd_one_out(*counts.iter().min()?, &gpus))
    }

    /// The runtime of a newer major release does not start, whatever the images are.
    fn old_driver(&self, module: &Module) -> Option<Finding> {
        let driver = self.criteria.driver.filter(|_| !module.is_allowed)?;
        let toolkit = module.code.toolkit().filter(|toolkit| driver.predates(*toolkit))?;
        let (message, help) = wording::old_driver(toolkit, driver);
        // A package with builds for several releases of CUDA loads the one that fits.
        let has_other = self.subject.modules.iter().any(|other| {
            let starts = other.code.toolkit().is_none_or(|toolkit| !driver.predates(toolkit));
            starts && are_twins(module, other)
        });
        let is_needed = module.code.may_launch() && !has_other;
        let level = if is_needed { Level::Error } else { Level::Warning };
        Some(Finding { help: Some(help), ..self.finding(OLD_DRIVER, level, &module.path, message) })
    }

    fn names(&self, gpus: &[usize]) -> Vec<String> {
        gpus.iter().map(|gpu| self.gpus[*gpu].arch.to_string()).collect()
    }
}
