//! Links the binary so that a run touches few of its pages, which are most of that run's memory.

use std::env::var;
use std::process::Command;

const TARGET: &str = "x86_64-unknown-linux-gnu";
/// From `.cargo/config.toml`.
const OWN_FLAG: &str = "-Clink-arg=-Wl,-z,now";
/// `1` keeps the program position-independent. `docs/performance.md` weighs the two.
const RANDOMISED: &str = "IRONHAND_PIE";
const FIRST_GLIBC_WITH_PACKING: (u32, u32) = (2, 36);

fn main() {
    println!("cargo::rerun-if-changed=hot.ld");
    println!("cargo::rerun-if-env-changed={RANDOMISED}");
    let is = |name: &str, value: &str| var(name).is_ok_and(|own| own == value);
    // Some other linkers understand neither of these.
    let has_own_linker = var("RUSTC_LINKER").is_ok()
        || var("CARGO_ENCODED_RUSTFLAGS").is_ok_and(|flags| flags.replace(OWN_FLAG, "").contains("link"));
    if !(is("PROFILE", "release") && is("TARGET", TARGET) && is("HOST", TARGET)) || has_own_linker {
        return;
    }
    // It puts the functions that every run calls side by side.
    // The copy stays valid when the sources move, as in another worktree with the same target folder.
    let script = var("OUT_DIR").map(|folder| format!("{folder}/hot.ld")).unwrap_or_default();
    if std::fs::copy("hot.ld", &script).is_ok() {
        println!("cargo::rustc-link-arg-bins=-T{script}");
    }
    if !is(RANDOMISED, "1") {
        // Otherwise each process copies 1.6 MB of tables as it starts, to correct their addresses.
        println!("cargo::rustc-link-arg-bins=-no-pie");
    } else if glibc() >= Some(FIRST_GLIBC_WITH_PACKING) {
        // It also reads the whole list of those corrections, and unpacked that is 2 MB.
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

fn glibc() -> Option<(u32, u32)> {
    let said =
        String::from_utf8(Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout).ok()?;
    let mut numbers = said.trim().strip_prefix("glibc ")?.split('.').map(|number| number.parse().ok());
    numbers.next()?.zip(numbers.next()?)
}
