//! `dslcheck verify FILE:FUNCTION`, `dslcheck verify --pytest` and `dslcheck verify --compare DIR...`

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use itertools::Itertools;

use super::{Status, matrix, print, progress_line};
use crate::check::{Checked, Request, check};
use crate::gpu::Arch;
use crate::matrix::{Environment, Partial};
use crate::range::Range;
use crate::report::cache::bytes;
use crate::report::printable;
use crate::report::verify::{Format, write};
use crate::sandbox::{Installer, Installs, Python, System, disk_use, memory};
use crate::source::shown;
use crate::verify::{
    self, Case, Criteria, Declarations, Dependencies, Experiment, Revision, Sites, Subject, Suite,
    Verification,
};

/// What the DSL itself assumes where there is no GPU.
const DEFAULT_ARCH: &str = "sm_100a";
/// A compile takes one core, and a gigabyte or two with torch.
const MOST_COMPILES: usize = 8;
/// For each worker that compiles a suite.
const DEFAULT_MEMORY: u64 = 4 << 30;

#[derive(Args)]
#[command(
    mut_arg("paths", |case| case
        .value_name("FILE:FUNCTION")
        .num_args(1)
        .required_unless_present_any(["compare", "pytest", "for_pytest"])
        .conflicts_with("pytest")
        .help("The case: a function that takes no arguments and returns tensors or arrays")),
    // Changing an argument moves it to the end, and this one must stay behind the case.
    mut_arg("for_pytest", |last| last),
    mut_arg("architectures", |arch| arch
        .requires("compile_only")
        .help("With --compile-only, the targets [default: the `arch` setting, or sm_100a]")),
    mut_arg("force_exclude", |unused| unused.hide(true))
)]
#[expect(clippy::struct_excessive_bools, reason = "independent flags")]
pub(super) struct Arguments {
    #[command(flatten)]
    subject: super::check::Selection,
    /// Run the project's tests as the cases. pytest's own arguments follow `--`
    #[arg(long)]
    pytest: bool,
    /// With --pytest, what to hand to pytest, such as `tests/cute -k softmax`
    #[arg(last = true, value_name = "PYTEST_ARGUMENTS")]
    for_pytest: Vec<String>,
    /// With --pytest, run every parameter set, not a sample that has each value once
    #[arg(long, requires = "pytest", conflicts_with = "paths")]
    all_tests: bool,
    /// Use every environment of the range, not only those that `dslcheck matrix` lists
    #[arg(long)]
    all: bool,
    /// Use these environments, such as 4.5.2, 4.6.2/cu12/0.6.4 or 4.6.2/cu13/apache-tvm-ffi==0.1.10.
    /// May be repeated
    #[arg(
        long = "env",
        value_name = "DSL[/FLAVOR][/QUACK]",
        value_delimiter = ',',
        conflicts_with = "all"
    )]
    environments: Vec<Partial>,
    /// The environment to hold the others to [default: the oldest of the most that agree]
    #[arg(long, value_name = "ENV", conflicts_with = "compile_only")]
    baseline: Option<Partial>,
    /// Compile the kernels and launch none. Needs no GPU
    #[arg(long)]
    compile_only: bool,
    /// Fail if a kernel's stack frame is larger than in an older environment, or than before
    #[arg(long)]
    deny_spills: bool,
    /// Compare the working tree with this revision
    #[arg(long, value_name = "GIT_REV")]
    against: Option<String>,
    /// Save each environment's result in a folder below this one, for --compare
    #[arg(long, value_name = "DIR")]
    record: Option<PathBuf>,
    /// Judge saved results, and run nothing
    #[arg(long, value_name = "DIR", num_args = 1..,
          conflicts_with_all = ["all", "environments", "compile_only", "against", "record", "all_tests"])]
    compare: Vec<PathBuf>,
    /// Compare records even if their GPUs or sources differ
    #[arg(long, requires = "compare")]
    force: bool,
    /// Another package to install. May be repeated
    #[arg(long, value_name = "REQUIREMENT", help_heading = "Installing")]
    with: Vec<String>,
    /// Leave out the project's other dependencies
    #[arg(long, help_heading = "Installing")]
    no_deps: bool,
    /// Install only from this folder of wheels, with no network
    #[arg(long, alias = "find-links", value_name = "DIR", help_heading = "Installing")]
    wheels: Option<PathBuf>,
    /// Use the interpreter's own torch and other packages, and install only the DSL, quack and
    /// what is missing
    #[arg(long, help_heading = "Installing")]
    system_site_packages: bool,
    /// The interpreter to run with [default: Python 3.12, or else any from 3.10]
    #[arg(long, value_name = "PATH", env = "DSLCHECK_PYTHON", help_heading = "Installing")]
    python: Option<PathBuf>,
    /// How long one run of the case, or one test, may take
    #[arg(long, value_name = "SECONDS", default_value = "600", value_parser = parse_seconds)]
    timeout: Duration,
    /// With --pytest, the memory that one worker may take [default: 4 with --compile-only]
    #[arg(long, value_name = "GIB", requires = "pytest", conflicts_with = "paths", value_parser = parse_memory)]
    memory: Option<u64>,
    /// How many processes run at once [default: 1, or with --compile-only the cores that memory allows]
    #[arg(long, short)]
    jobs: Option<NonZero<usize>>,
    /// How to report [default: full, or markdown when there is an old revision]
    #[arg(long, value_enum)]
    format: Option<Format>,
}

fn parse_seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().filter(|seconds| (0.001..=1e6).contains(seconds));
    seconds
        .map(Duration::from_secs_f64)
        .ok_or("expected a number of seconds, above 0 and up to a million".into())
}

fn parse_memory(text: &str) -> Result<u64, String> {
    let gib = text.parse::<f64>().ok().filter(|gib| (0.01..=1e6).contains(gib));
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it is in range")]
    gib.map(|gib| (gib * f64::from(1 << 30)) as u64)
        .ok_or("expected a number of GiB, from 0.01 up to a million".into())
}

pub(super) fn run(mut arguments: Arguments) -> Result<Status> {
    if !arguments.compare.is_empty() {
        return compare(&arguments);
    }
    let mut request = Request::from(std::mem::take(&mut arguments.subject));
    let subject = subject(&mut arguments, &request)?;
    request.paths = subject.paths_to_check();
    // The architectures are for the compiler. Checking the code against them would only cost time.
    let named_architectures = std::mem::take(&mut request.architectures);
    let checked = check(&request)?;
    let baseline = arguments.baseline.as_ref().map(|one| one.complete(&checked)).transpose()?;
    let environments = environments(&arguments, &checked, baseline.as_ref())?;
    let between = between(&arguments, &checked);
    let (mut architectures, mut kernels) = (Vec::new(), Vec::new());
    if arguments.compile_only {
        architectures = self::architectures(named_architectures, &subject, &checked)?;
        kernels.extend(
            arguments
                .pytest
                .then(|| verify::defined_kernels(&checked.project))
                .into_iter()
                .flatten(),
        );
    }
    let mut declared = Declarations::read(&subject, &own_range(request, &checked));
    if arguments.no_deps {
        declared = declared.without_requirements();
    }
    let mut dependencies = Dependencies::new(&declared, &arguments.with)?;
    dependencies.add_imports(&subject, &checked.project);
    drop(checked);

    if let Some(wheels) = &arguments.wheels {
        ensure!(wheels.is_dir(), "--wheels: {} is not a folder", shown(wheels));
    }
    if let Some(folder) = &arguments.record {
        std::fs::create_dir_all(folder)
            .with_context(|| format!("cannot create {}", shown(folder)))?;
    }
    let installs = Installs::open()?;
    let revision =
        arguments.against.as_ref().map(|name| Revision::export(name, &subject, &installs));
    let revision = revision.transpose()?;
    let installer = installer(&arguments, &declared)?;
    if let Some(cuda) = (!arguments.compile_only).then(|| installer.python.driver_cuda()).flatten()
    {
        dependencies.suit_driver(cuda, &declared.indexes);
    }
    let outputs = installs.scratch()?;
    let criteria = arguments.criteria(baseline.as_ref());
    let memory = arguments.memory.or(arguments.compile_only.then_some(DEFAULT_MEMORY));
    let experiment = Experiment {
        subject: &subject,
        revision: revision.as_ref(),
        environments: &environments,
        between: &between,
        criteria: &criteria,
        architectures: &architectures,
        kernels: &kernels,
        limit: arguments.timeout,
        memory,
        jobs: arguments.jobs(memory),
        sites: Sites { installer: &installer, installs: &installs, progress: &progress },
        outputs: outputs.path(),
    };
    let results = experiment.run(dependencies)?;
    progress_line(&format!(
        "The installs take {}; `dslcheck cache clean` removes them.",
        bytes(disk_use(installs.folder()))
    ));
    for (folder, record) in arguments.record.iter().cartesian_product(&results.records) {
        progress(&format!("Saved {}", shown(&verify::save(record, folder)?)));
    }
    report(&arguments, &verify::judge(&results.records, &criteria)?, &results.boundaries)
}

fn progress(text: &str) {
    progress_line(&printable(text));
}

impl Arguments {
    fn criteria<'a>(&self, baseline: Option<&'a Environment>) -> Criteria<'a> {
        Criteria { baseline, is_for_later: self.record.is_some(), denies_spills: self.deny_spills }
    }

    /// A further package that `--with` names is the same in every environment.
    fn leave_to_with(&self, mut environment: Environment) -> Environment {
        for line in Range::of_lines(&self.with).requirements {
            environment.releases.remove(line.package.name());
        }
        environment
    }

    fn jobs(&self, each: Option<u64>) -> usize {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let fitting =
            memory::available().zip(each).and_then(|(all, each)| (all / each).try_into().ok());
        match self.jobs {
            Some(jobs) => jobs.get(),
            // Two runs on one GPU could take each other's memory.
            None if !self.compile_only => 1,
            None if self.pytest => cores.min(fitting.unwrap_or(MOST_COMPILES)).max(1),
            None => cores.min(MOST_COMPILES),
        }
    }
}

fn subject(arguments: &mut Arguments, request: &Request) -> Result<Subject> {
    let after_dashes = std::mem::take(&mut arguments.for_pytest);
    if arguments.pytest {
        return Ok(Subject::Suite(Suite::find(after_dashes, !arguments.all_tests)?));
    }
    let names = request.paths.iter().map(|path| path.to_string_lossy().into_owned());
    let name = names.chain(after_dashes).exactly_one().ok();
    let name = name.context("name one case at a time, or run tests with --pytest")?;
    Ok(Subject::Case(Case::find(&name)?))
}

fn installer(arguments: &Arguments, declared: &Declarations) -> Result<Installer> {
    let find = if arguments.system_site_packages { Python::active } else { Python::find };
    let python = find(arguments.python.as_deref())?;
    let system = arguments.system_site_packages.then(|| System::of(&python)).transpose()?;
    let installer = Installer::new(python).only_from(arguments.wheels.clone());
    Ok(installer.with_indexes(declared.indexes.clone()).beside(system))
}

fn compare(arguments: &Arguments) -> Result<Status> {
    let records = verify::load(&arguments.compare)?;
    let baseline = arguments.baseline.as_ref().map(|wanted| {
        let mut recorded = records.iter().map(|record| &record.environment);
        recorded
            .find(|one| wanted.admits(one))
            .context("--baseline: no record is of that environment")
    });
    let verification = verify::judge(&records, &arguments.criteria(baseline.transpose()?))?;
    let mut mismatches = verify::mismatches(&records);
    // Another numpy does no harm if the results agree. If they do not, it may be why.
    let is_refused = !mismatches.is_empty() || verification.status() >= verify::Status::Differs;
    mismatches.extend(verify::version_mismatches(&records));
    if is_refused && !mismatches.is_empty() && !arguments.force {
        bail!(
            "the records have {}\n\
             A difference need not come from a release. `--force` compares them anyway.",
            printable(&mismatches.join(", and "))
        );
    }
    let notes = mismatches.iter().map(|mismatch| format!("The records have {mismatch}."));
    report(arguments, &verification, &notes.collect_vec())
}

fn environments(
    arguments: &Arguments,
    checked: &Checked,
    baseline: Option<&Environment>,
) -> Result<Vec<Environment>> {
    let chosen: Vec<_> = if arguments.environments.is_empty() {
        matrix::entries(checked, arguments.all)?
            .into_iter()
            .map(|entry| entry.environment)
            .collect()
    } else {
        arguments.environments.iter().map(|one| one.complete(checked)).try_collect()?
    };
    let chosen = chosen.into_iter().chain(baseline.cloned());
    Ok(chosen.map(|one| arguments.leave_to_with(one)).sorted().dedup().collect())
}

/// The environments that may be added to find the first bad release. A list of the user's is final.
fn between(arguments: &Arguments, checked: &Checked) -> Vec<Environment> {
    if !arguments.environments.is_empty() {
        return Vec::new();
    }
    let universe = checked.timeline.universe();
    let envs = checked.repairable();
    universe
        .indexes(&envs)
        .map(|at| arguments.leave_to_with(Environment::within(universe, at, &envs)))
        .sorted()
        .collect()
}

/// Those of the command line, or else those that the settings give the case or the tests.
fn architectures(named: Vec<Arch>, subject: &Subject, checked: &Checked) -> Result<Vec<Arch>> {
    let files = checked.project.files().filter(|(_, file)| subject.names(&file.path));
    let declared = files.flat_map(|(_, file)| file.architectures.clone()).collect_vec();
    let chosen = if named.is_empty() { declared } else { named };
    let default = DEFAULT_ARCH.parse().map_err(anyhow::Error::msg)?;
    Ok(chosen.into_iter().unique().pad_using(1, |_| default).collect())
}

/// The range that has the project's other requirements, which a specifier in `--range` does not
/// replace.
fn own_range(request: Request, checked: &Checked) -> Range {
    let is_replaced = !request.ranges.is_empty() && checked.range.others().is_empty();
    let own = is_replaced.then(|| check(&Request { ranges: Vec::new(), ..request }).ok()).flatten();
    own.as_ref().unwrap_or(checked).range.clone()
}

fn report(arguments: &Arguments, verification: &Verification, notes: &[String]) -> Result<Status> {
    let is_for_review = verification.records.iter().any(|record| record.against.is_some());
    let format =
        arguments.format.unwrap_or(if is_for_review { Format::Markdown } else { Format::Full });
    print(|mut out| write(&mut out, format, verification, notes))?;
    Ok(match verification.status() {
        verify::Status::Ok => Status::Clean,
        verify::Status::Unavailable => Status::Failure,
        _ => Status::Errors,
    })
}
