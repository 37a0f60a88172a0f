//! How the outputs of two runs differ.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::element::Element;
use super::record::Output;

#[derive(Serialize)]
pub(crate) struct Difference {
    pub(crate) output: String,
    #[serde(flatten)]
    pub(crate) change: Change,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub(crate) enum Change {
    Missing,
    Extra,
    Dtype {
        expected: String,
        actual: String,
    },
    Shape {
        expected: Vec<u64>,
        actual: Vec<u64>,
    },
    Values(Values),
    /// The bytes differ, and were too many to keep.
    Digest,
}

#[derive(Default, Serialize)]
pub(crate) struct Values {
    pub(crate) dtype: String,
    pub(crate) count: u64,
    pub(crate) total: u64,
    /// Of the first element that differs, with its two values.
    pub(crate) index: Vec<u64>,
    pub(crate) expected: String,
    pub(crate) actual: String,
    /// How many of the differences involve a NaN. The distances leave those out.
    pub(crate) nan_count: u64,
    pub(crate) max_abs: Option<f64>,
    pub(crate) max_ulp: Option<u64>,
    #[serde(skip)]
    pub(crate) is_integer: bool,
}

/// Some outputs, and the folder that holds their bytes.
pub(super) type Stored<'a> = (&'a [Output], &'a Path);

/// The names of the outputs that are not bit for bit the same. It reads no file.
pub(super) fn differing<'a>(a: &'a [Output], b: &'a [Output]) -> Vec<&'a str> {
    if a == b {
        return Vec::new();
    }
    let changed = a.iter().filter(|output| !b.contains(output));
    let extra = b.iter().filter(|output| named(a, &output.name).is_none());
    changed.chain(extra).map(|output| output.name.as_str()).collect()
}

pub(super) fn compare(name: &str, expected: Stored, actual: Stored) -> Result<Difference> {
    let change = match (named(expected.0, name), named(actual.0, name)) {
        (None, _) => Change::Extra,
        (_, None) => Change::Missing,
        (Some(a), Some(b)) if a.dtype != b.dtype => {
            Change::Dtype { expected: a.dtype.clone(), actual: b.dtype.clone() }
        }
        (Some(a), Some(b)) if a.shape != b.shape => {
            Change::Shape { expected: a.shape.clone(), actual: b.shape.clone() }
        }
        (Some(a), Some(b)) => {
            let files = [expected.1.join(&a.sha256), actual.1.join(&b.sha256)];
            if files.iter().all(|file| file.exists()) {
                let values = compare_values(a, [&files[0], &files[1]]);
                Change::Values(
                    values.with_context(|| format!("cannot compare the bytes of {name}"))?,
                )
            } else {
                Change::Digest
            }
        }
    };
    Ok(Difference { output: name.into(), change })
}

fn named<'a>(outputs: &'a [Output], name: &str) -> Option<&'a Output> {
    outputs.iter().find(|output| output.name == name)
}

fn compare_values(output: &Output, files: [&Path; 2]) -> Result<Values> {
    let (first, second) = (File::open(files[0])?, File::open(files[1])?);
    let length = first.metadata()?.len();
    let total = output.shape.iter().try_fold(1u64, |total, length| total.checked_mul(*length));
    let total = total.filter(|total| *total > 0 && length > 0 && length.is_multiple_of(*total));
    let total = total.context("their number does not fit the shape")?;
    ensure!(length == second.metadata()?.len(), "they have two lengths");

    let (element, parts) = Element::of(&output.dtype);
    let size = usize::try_from(length / total)?;
    let part = size.div_ceil(parts);
    let mut readers = [first, second].map(|file| BufReader::with_capacity(1 << 20, file));
    let mut bytes = [vec![0; size], vec![0; size]];
    let mut values = Values {
        dtype: output.dtype.clone(),
        total,
        is_integer: element.is_integer(),
        ..Values::default()
    };
    for position in 0..total {
        readers
            .iter_mut()
            .zip(&mut bytes)
            .try_for_each(|(file, to)| -> io::Result<()> { file.read_exact(to) })?;
        let [expected, actual] = &bytes;
        if expected == actual {
            continue;
        }
        if values.count == 0 {
            let show = |bytes: &[u8]| {
                bytes.chunks(part).map(|one| element.show(one)).collect::<Vec<_>>().join(", ")
            };
            (values.expected, values.actual) = (show(expected), show(actual));
            values.index = unravel(position, &output.shape);
        }
        values.count += 1;
        let mut has_nan = false;
        for (a, b) in expected.chunks(part).zip(actual.chunks(part)).filter(|(a, b)| a != b) {
            has_nan |= !values.widen(element, a, b);
        }
        values.nan_count += u64::from(has_nan);
    }
    Ok(values)
}

impl Values {
    /// Takes in the distance between two numbers. False if one is NaN.
    fn widen(&mut self, element: Element, a: &[u8], b: &[u8]) -> bool {
        let (a, b) = (element.decode(a), element.decode(b));
        let (Some(from), Some(to)) = (a.value, b.value) else { return true };
        let (Some(low), Some(high)) = (a.rank, b.rank) else { return false };
        #[expect(clippy::cast_precision_loss, reason = "a large distance need not be exact")]
        let distance = if element.is_integer() { low.abs_diff(high) as f64 } else { from - to };
        self.max_abs = Some(distance.abs().max(self.max_abs.unwrap_or(0.0)));
        self.max_ulp = self.max_ulp.max(u64::try_from(low.abs_diff(high)).ok());
        true
    }
}

/// The coordinates of an element, from its place in row-major order.
fn unravel(mut position: u64, shape: &[u64]) -> Vec<u64> {
    let mut index = vec![0; shape.len()];
    for (coordinate, length) in index.iter_mut().zip(shape).rev() {
        (*coordinate, position) = (position % length, position / length);
    }
    index
}
