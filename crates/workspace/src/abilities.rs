//! Which backend can honour which option. One that cannot is refused by name, never ignored.

use crate::BackendKind::{Docker, Kubernetes, Local, Native, Remote, Ssh};
use crate::{BackendKind, OpenError, Options};

pub(crate) fn check(options: &Options) -> Result<(), OpenError> {
    let sandbox = &options.sandbox;
    let wishes: [(&str, bool, &[BackendKind]); 8] = [
        ("--plan", options.read_only, &[Native, Docker]),
        ("--network off", !sandbox.network, &[Native, Docker, Kubernetes]),
        ("sandbox.allow_hosts", sandbox.is_proxied(), &[Native, Docker, Kubernetes]),
        ("sandbox.read", !sandbox.read.is_empty(), &[Native, Local, Docker]),
        ("sandbox.write", !sandbox.write.is_empty(), &[Native, Local, Docker]),
        ("sandbox.max_cpus", sandbox.max_cpus.is_some(), &[Docker, Kubernetes]),
        ("sandbox.keep", sandbox.keep && options.backend.is_guest(), &[Kubernetes, Ssh, Remote]),
        ("sandbox.repository", sandbox.repository.is_some(), &[Docker, Kubernetes, Ssh, Remote]),
    ];
    match wishes.into_iter().find(|(_, is_wanted, able)| *is_wanted && !able.contains(&options.backend)) {
        Some((option, _, able)) => {
            let able: Vec<_> = able.iter().map(|kind| format!("`{}`", kind.name())).collect();
            let backend = options.backend.name();
            Err(OpenError::Settings(format!(
                "the `{backend}` workspace cannot honour `{option}`; use {}",
                able.join(" or ")
            )))
        }
        None => Ok(()),
    }
}
