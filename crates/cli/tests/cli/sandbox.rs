//! The native sandbox, under each mechanism and as each kind of user.

/// Turns each named `fn(Setup)` into one test for each setup.
///
/// Landlock as the current user runs by default, unless a reason to ignore it comes first. The rest must run as root.
macro_rules! in_every_setup {
    ($rig:literal: $($name:ident),+ $(,)?) => {
        $(in_every_setup!(@tests $name #[ignore = $rig]);)+
    };
    ($($name:ident),+ $(,)?) => {
        $(in_every_setup!(@tests $name);)+
    };
    (@tests $name:ident $(#[$ignore:meta])?) => {
        mod $name {
            use crate::sandbox::machine::Setup;

            #[test]
            $(#[$ignore])?
            fn landlock() {
                super::$name(Setup::Landlock);
            }

            #[test]
            #[ignore = "needs root"]
            fn landlock_unprivileged() {
                super::$name(Setup::LandlockUnprivileged);
            }

            #[test]
            #[ignore = "needs root and bubblewrap"]
            fn bubblewrap() {
                super::$name(Setup::Bubblewrap);
            }

            #[test]
            #[ignore = "needs root and bubblewrap"]
            fn bubblewrap_unprivileged() {
                super::$name(Setup::BubblewrapUnprivileged);
            }
        }
    };
}

mod choice;
mod copies;
mod git;
mod grants;
mod machine;
mod plan;
mod processes;
mod reach;
mod work;
mod writes;
