//! Makes an edit of a file's text in its bytes, so that every other byte stays.

use std::ops::Range;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8, UTF_16LE};

use crate::source::Source;
use crate::syntax;

/// The text of a file, as the reader of its kind sees it.
pub(super) fn decode(path: &Path, bytes: &[u8]) -> Option<String> {
    if is_python(path) {
        let (text, problem) = syntax::load(bytes.len() as u64, || Ok(bytes.to_vec()));
        return problem.is_none().then_some(text);
    }
    Some(Source::decode(String::new(), bytes).ok()?.text.clone())
}

/// Replaces some offsets of the text that `bytes` hold. `None` if other characters would change.
pub(super) fn splice(path: &Path, bytes: &[u8], span: Range<usize>, new: &str) -> Option<Vec<u8>> {
    let mut text = decode(path, bytes)?;
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    let (start, end, inserted) = if encoding == UTF_8 {
        let offset = |at| mark + utf8_offset(&bytes[mark..], at);
        (offset(span.start), offset(span.end), new.as_bytes().to_vec())
    } else {
        let offset = |at: usize| mark + 2 * text[..at].encode_utf16().count();
        let unit = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
        (offset(span.start), offset(span.end), new.encode_utf16().flat_map(unit).collect())
    };
    text.replace_range(span, new);
    let edited = if is_python(path) {
        syntax::encode_like(bytes, &text)?
    } else {
        [bytes.get(..start)?, &inserted, bytes.get(end..)?].concat()
    };
    (decode(path, &edited)? == text).then_some(edited)
}

fn is_python(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("py"))
}

/// From an offset in the text to one in its bytes. They differ after a comment in another encoding,
/// where the text has a replacement character for each run of bytes that is not UTF-8.
fn utf8_offset(bytes: &[u8], in_text: usize) -> usize {
    let (mut left, mut offset) = (in_text, 0);
    for chunk in bytes.utf8_chunks() {
        if left <= chunk.valid().len() {
            break;
        }
        left = left.saturating_sub(chunk.valid().len() + char::REPLACEMENT_CHARACTER.len_utf8());
        offset += chunk.valid().len() + chunk.invalid().len();
    }
    offset + left
}
