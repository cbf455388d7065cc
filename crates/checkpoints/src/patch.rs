//! Writes changes in the form that `git apply` takes.

use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, DiffTag};

use crate::{Change, Item, Kind, Problem, Result, Trees};

const CONTEXT_LINES: usize = 3;
/// After this long on one file, a longer diff will do.
const PATIENCE: Duration = Duration::from_secs(2);
const BASE85: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

/// One side of a change.
#[derive(PartialEq)]
struct Version {
    mode: &'static str,
    content: Vec<u8>,
}

/// The patch, and the files that changed but cannot be in it.
pub async fn patch(trees: &Trees, changes: &[Change]) -> Result<(Vec<u8>, Vec<Problem>)> {
    let (mut out, mut problems) = (Vec::new(), Vec::new());
    for change in changes {
        if change.before.iter().chain(&change.after).any(|item| item.kind == Kind::TooLarge) {
            problems.push(Problem::new(&change.path, "it is too large to record"));
        }
        if !change.changes_a_file() {
            continue;
        }
        let [before, after] = change.files();
        match (version(trees, before).await?, version(trees, after).await?) {
            (Some(None), _) | (_, Some(None)) => {
                problems.push(Problem::new(&change.path, "it was not stored"))
            }
            (Some(Some(old)), Some(Some(new)))
                if before.map(|item| item.kind) != after.map(|item| item.kind) =>
            {
                write_file(&mut out, &change.path, Some(&old), None);
                write_file(&mut out, &change.path, None, Some(&new));
            }
            (old, new) if old != new => {
                write_file(&mut out, &change.path, old.flatten().as_ref(), new.flatten().as_ref())
            }
            _ => {}
        }
    }
    Ok((out, problems))
}

/// The inner `None` is content that is not stored.
async fn version(trees: &Trees, item: Option<Item>) -> Result<Option<Option<Version>>> {
    let Some(item) = item else { return Ok(None) };
    let mode = match item.kind {
        Kind::Link => "120000",
        _ if item.mode & 0o100 != 0 => "100755",
        _ => "100644",
    };
    Ok(Some(trees.object(item.id).await?.map(|content| Version { mode, content })))
}

fn write_file(out: &mut Vec<u8>, path: &[u8], old: Option<&Version>, new: Option<&Version>) {
    let (a, b) = (quoted("a/", path), quoted("b/", path));
    let mut head = format!("diff --git {a} {b}\n");
    match (old, new) {
        (None, Some(new)) => head += &format!("new file mode {}\n", new.mode),
        (Some(old), None) => head += &format!("deleted file mode {}\n", old.mode),
        (Some(old), Some(new)) if old.mode != new.mode => {
            head += &format!("old mode {}\nnew mode {}\n", old.mode, new.mode)
        }
        _ => {}
    }
    let [before, after] = [old, new].map(|side| side.map_or(&[][..], |version| &version.content));
    let mode =
        old.zip(new).filter(|(old, new)| old.mode == new.mode).map(|(old, _)| format!(" {}", old.mode));
    let is_binary = before.contains(&0) || after.contains(&0);
    if old.is_none() || new.is_none() || before != after {
        // Git needs whole names only to check a binary patch.
        let [from, to] = [old, new].map(|side| git_name(side)[..if is_binary { 40 } else { 10 }].to_owned());
        head += &format!("index {from}..{to}{}\n", mode.unwrap_or_default());
    }
    out.extend(head.as_bytes());
    if before == after {
        return;
    }
    if is_binary {
        out.extend(b"GIT binary patch\n");
        return [after, before].iter().for_each(|content| write_literal(out, content));
    }
    // The tab tells where a name with a space ends.
    let label = |name: &str, exists: bool| match exists {
        true => format!("{name}{}", if path.contains(&b' ') { "\t" } else { "" }),
        false => "/dev/null".into(),
    };
    out.extend(format!("--- {}\n+++ {}\n", label(&a, old.is_some()), label(&b, new.is_some())).as_bytes());
    write_hunks(out, before, after);
}

fn write_hunks(out: &mut Vec<u8>, before: &[u8], after: &[u8]) {
    let [old, new] =
        [before, after].map(|text| text.split_inclusive(|&byte| byte == b'\n').collect::<Vec<_>>());
    let operations =
        similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(Instant::now() + PATIENCE));
    for hunk in similar::group_diff_ops(operations, CONTEXT_LINES) {
        let span = |range: fn(&DiffOp) -> std::ops::Range<usize>| {
            let length: usize = hunk.iter().map(|operation| range(operation).len()).sum();
            let start =
                hunk.iter().map(range).find(|range| !range.is_empty()).map_or(0, |range| range.start + 1);
            format!("{start},{length}")
        };
        out.extend(format!("@@ -{} +{} @@\n", span(DiffOp::old_range), span(DiffOp::new_range)).as_bytes());
        for (tag, from, to) in hunk.iter().map(DiffOp::as_tag_tuple) {
            let parts = match tag {
                DiffTag::Equal => [(b' ', &old[from]), (b'+', &[][..])],
                _ => [(b'-', &old[from]), (b'+', &new[to])],
            };
            for (sign, line) in
                parts.iter().flat_map(|(sign, lines)| lines.iter().map(move |line| (*sign, *line)))
            {
                out.push(sign);
                out.extend(line);
                if !line.ends_with(b"\n") {
                    out.extend(b"\n\\ No newline at end of file\n");
                }
            }
        }
    }
}

/// Deflated, in lines of base 85 that each start with a letter for their length.
fn write_literal(out: &mut Vec<u8>, content: &[u8]) {
    out.extend(format!("literal {}\n", content.len()).as_bytes());
    for line in miniz_oxide::deflate::compress_to_vec_zlib(content, 6).chunks(52) {
        let length = line.len() as u8;
        out.push(if length <= 26 { b'A' + length - 1 } else { b'a' + length - 27 });
        for group in line.chunks(4) {
            let number = u32::from_be_bytes(std::array::from_fn(|at| group.get(at).copied().unwrap_or(0)));
            out.extend((0..5).rev().map(|power| BASE85[(number / 85_u32.pow(power) % 85) as usize]));
        }
        out.push(b'\n');
    }
    out.push(b'\n');
}

fn git_name(version: Option<&Version>) -> String {
    let Some(Version { content, .. }) = version else { return "0".repeat(40) };
    let mut hash = sha1_smol::Sha1::from(format!("blob {}\0", content.len()));
    hash.update(content);
    hash.digest().to_string()
}

fn quoted(prefix: &str, path: &[u8]) -> String {
    let is_plain = |text: &&str| !text.contains(|c: char| c.is_control() || c == '"' || c == '\\');
    if let Some(text) = str::from_utf8(path).ok().filter(is_plain) {
        return format!("{prefix}{text}");
    }
    let escape = |&byte: &u8| match byte {
        b'"' | b'\\' => format!("\\{}", byte as char),
        b' '..=b'~' => (byte as char).into(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{prefix}{}\"", path.iter().map(escape).collect::<String>())
}
