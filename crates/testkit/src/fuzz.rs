//! Seeded fuzzing by mutation. It has no coverage to guide it, so good samples matter.

use std::panic::{self, AssertUnwindSafe};

use fastrand::Rng;

const WORDS: [&[u8]; 24] = [
    b"\n",
    b"\r\n",
    b"\r",
    b" ",
    b"\t",
    b"\0",
    b"\xff",
    "é".as_bytes(),
    "😀".as_bytes(),
    "\u{feff}".as_bytes(),
    "İ".as_bytes(),
    b"\"",
    b"\\",
    b"<",
    b">",
    b"{",
    b"[",
    b":",
    b"=",
    b"@@",
    b"```",
    b"\\ud800",
    b"\\u0000",
    b"\x1b[",
];
const VALUES: [&str; 11] = [
    "0",
    "1",
    "-1",
    "4294967295",
    "9223372036854775807",
    "18446744073709551615",
    "1e99",
    "null",
    "\"\"",
    "[]",
    "{}",
];

/// Hands `check` the samples, and then `usual` mutations of them. `IRONHAND_FUZZ` multiplies that, and is the seed too.
pub fn fuzz(samples: &[impl AsRef<[u8]>], usual: u64, mut check: impl FnMut(&[u8])) {
    let factor =
        std::env::var("IRONHAND_FUZZ").map_or(1, |text| text.parse().expect("IRONHAND_FUZZ is a number"));
    let (samples, mut random): (Vec<_>, _) =
        (samples.iter().map(AsRef::as_ref).collect(), Rng::with_seed(factor));
    let mutations = (0..usual * factor).map(|_| {
        let mut input = random.choice(&samples).unwrap().to_vec();
        for _ in 0..random.usize(1..=4) {
            mutate(&mut input, random.choice(&samples).unwrap(), &mut random);
        }
        input
    });
    for input in samples.iter().map(|sample| sample.to_vec()).chain(mutations) {
        if panic::catch_unwind(AssertUnwindSafe(|| check(&input))).is_err() {
            panic!("that was for: {}", input.escape_ascii());
        }
    }
}

fn mutate(input: &mut Vec<u8>, other: &[u8], random: &mut Rng) {
    let start = random.usize(..=input.len());
    let end = input.len().min(start + random.usize(..40));
    let until = |bytes: &[u8], from: usize, stops: &[u8]| {
        from + bytes[from..].iter().take_while(|it| !stops.contains(it)).count()
    };
    let line_of = |bytes: &[u8], at: usize| {
        bytes[..at].iter().rposition(|it| *it == b'\n').map_or(0, |it| it + 1)
            ..bytes.len().min(until(bytes, at, b"\n") + 1)
    };
    let (word, value) = (random.choice(WORDS).unwrap(), random.choice(VALUES).unwrap().as_bytes());
    let (range, new) = match random.u8(..9) {
        0 => (start..end, Vec::new()),
        1 => (start..input.len(), Vec::new()),
        2 => (start..start, word.repeat(if random.u8(..20) == 0 { 300 } else { 1 })),
        3 => (start..end.min(start + 1), vec![random.u8(..)]),
        4 => (line_of(input, start), Vec::new()),
        5 => {
            let at = line_of(input, start).start;
            (at..at, other[line_of(other, random.usize(..=other.len()))].to_vec())
        }
        6 => {
            let first = until(input, start, b"0123456789");
            (
                first..first + input[first..].iter().take_while(|it| it.is_ascii_digit()).count(),
                value.to_vec(),
            )
        }
        // The value after a colon, as in JSON.
        7 => {
            let first = input.len().min(until(input, start, b":") + 1);
            (first..until(input, first, b",}\n"), value.to_vec())
        }
        _ => (start..start, input[start..end].to_vec()),
    };
    input.splice(range, new);
}
