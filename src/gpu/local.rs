//! This machine's GPUs and driver, as `nvidia-smi` reports them.

use std::env;
use std::io::{Read, Seek};
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use regex_lite::Regex;

use super::{Arch, Driver, products};

/// With a driver in a bad state, `nvidia-smi` never returns.
const PATIENCE: Duration = Duration::from_secs(30);

pub(super) struct Local {
    pub(super) gpus: Vec<(Arch, String)>,
    pub(super) driver: Option<Driver>,
}

struct Device {
    uuid: String,
    name: String,
    arch: Option<Arch>,
    driver: Option<Driver>,
}

pub(super) fn query() -> Result<Local> {
    find().context("cannot find this machine's GPUs for `auto`")
}

fn find() -> Result<Local> {
    let ask = |fields: &str| smi(&[&format!("--query-gpu={fields}"), "--format=csv,noheader"]);
    // Drivers before 510 do not know `compute_cap`, and the name must then do.
    let table = match ask("uuid,name,driver_version,compute_cap")? {
        Ok(table) => table,
        Err(_) => {
            ask("uuid,name,driver_version")?.or_else(|why| bail!("nvidia-smi says: {why}"))?
        }
    };
    let devices = table.lines().filter(|line| line.contains(',')).map(device).collect_vec();
    ensure!(!devices.is_empty(), "nvidia-smi lists none");
    let visible = match env::var("CUDA_VISIBLE_DEVICES") {
        Ok(list) => visible(&devices, &list),
        Err(_) => devices.iter().collect(),
    };
    ensure!(!visible.is_empty(), "CUDA_VISIBLE_DEVICES hides them all");
    let gpus = visible.iter().map(|device| {
        let arch = device.arch.or_else(|| products::product(&device.name));
        let why = || format!("nvidia-smi gives no compute capability for `{}`", device.name);
        Ok((arch.with_context(why)?, device.name.clone()))
    });
    let driver = banner().or(visible[0].driver);
    Ok(Local { gpus: gpus.collect::<Result<_>>()?, driver })
}

/// Fields are told by their form, since any of them may be `[N/A]`.
fn device(line: &str) -> Device {
    let fields = line.split(',').map(str::trim).collect_vec();
    let is_uuid = |field: &str| field.starts_with("GPU-");
    let is_name = |field: &str| field.starts_with(char::is_alphabetic) && !is_uuid(field);
    let text = |is_it: &dyn Fn(&str) -> bool| fields.iter().find(|field| is_it(field)).copied();
    // A driver's version has three digits before its dot, and a capability one or two.
    let is_driver = |field: &str| field.find('.') == Some(3);
    let numbers = || fields.iter().filter(|field| field.contains('.'));
    Device {
        uuid: text(&is_uuid).unwrap_or_default().into(),
        name: text(&is_name).unwrap_or("GPU").into(),
        arch: numbers().filter(|field| !is_driver(field)).find_map(|field| field.parse().ok()),
        driver: numbers().filter(|field| is_driver(field)).find_map(|field| field.parse().ok()),
    }
}

/// As in CUDA, the list ends at the first entry that names no device.
fn visible<'a>(devices: &'a [Device], list: &str) -> Vec<&'a Device> {
    // A MIG slice's id does not say which GPU it is part of.
    if list.trim_start().starts_with("MIG-") {
        return devices.iter().collect();
    }
    let named = |entry: &str| match entry.parse::<usize>() {
        Ok(index) => devices.get(index),
        Err(_) => devices.iter().find(|it| entry.starts_with("GPU-") && it.uuid.starts_with(entry)),
    };
    list.split(',').map(str::trim).map_while(named).collect()
}

/// The CUDA version at the top of the plain output. It is the driver's own word, which also holds
/// for a Jetson, for a branch that we do not know, and under a forward-compatibility package.
fn banner() -> Option<Driver> {
    let pattern = Regex::new(r"CUDA (?:\w+ )?Version\s*: *([\d.]+)").expect("the pattern is valid");
    pattern.captures(&smi(&[]).ok()?.ok()?)?[1].parse().ok()
}

/// What it printed, as `Ok` if it succeeded and as `Err` if it refused.
fn smi(arguments: &[&str]) -> Result<Result<String, String>> {
    let mut log = tempfile::tempfile()?;
    let mut command = Command::new("nvidia-smi");
    command.args(arguments).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
    let mut child = command.spawn().context("cannot run nvidia-smi; name the GPUs instead")?;
    let started = Instant::now();
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if started.elapsed() > PATIENCE {
            let _ = child.kill();
            bail!("nvidia-smi did not answer in {} seconds", PATIENCE.as_secs());
        }
        sleep(Duration::from_millis(2));
    };
    let mut output = Vec::new();
    log.rewind()?;
    log.take(1 << 20).read_to_end(&mut output)?;
    let output = String::from_utf8_lossy(&output).trim().to_owned();
    Ok(if status.success() { Ok(output) } else { Err(output.lines().join(" ")) })
}
