//! Every backend: one suite that they all pass, and what is each one's own.

mod away;
mod conformance;
mod deployment;
mod docker;
mod images;
mod kubernetes;
mod mirror;
mod network;
mod replicas;
mod servers;
pub(crate) mod site;

/// Runs tests that take a [`Place`](site::Place) once for each of the places named.
macro_rules! in_places {
    ([$($place:ident),*] $tests:tt) => {
        $(crate::workspaces::in_places!(@ $place $tests);)*
    };
    (@ local $tests:tt) => { crate::workspaces::in_places!(# local Local [] $tests); };
    (@ native $tests:tt) => { crate::workspaces::in_places!(# native Native [] $tests); };
    (@ socket $tests:tt) => { crate::workspaces::in_places!(# socket Socket [] $tests); };
    (@ websocket $tests:tt) => { crate::workspaces::in_places!(# websocket WebSocket [] $tests); };
    (@ bubblewrap $tests:tt) => { crate::workspaces::in_places!(# bubblewrap Bubblewrap [ignore = "needs bubblewrap"] $tests); };
    (@ docker $tests:tt) => { crate::workspaces::in_places!(# docker Docker [ignore = "needs Docker"] $tests); };
    (@ docker_copy $tests:tt) => { crate::workspaces::in_places!(# docker_copy DockerCopy [ignore = "needs Docker"] $tests); };
    (@ kubernetes $tests:tt) => { crate::workspaces::in_places!(# kubernetes Kubernetes [ignore = "needs Kubernetes"] $tests); };
    (@ ssh $tests:tt) => { crate::workspaces::in_places!(# ssh Ssh [ignore = "needs sshd"] $tests); };
    (# $module:ident $place:ident $attributes:tt [$($test:ident),* $(,)?]) => {
        mod $module {
            $(crate::workspaces::in_places!(! $place $attributes $test);)*
        }
    };
    (! $place:ident [$($attribute:meta)?] $test:ident) => {
        #[test]
        $(#[$attribute])?
        fn $test() {
            super::$test(crate::workspaces::site::Place::$place)
        }
    };
}
use in_places;
