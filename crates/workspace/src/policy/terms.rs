//! A policy while its workspace is in use.

use std::sync::{Arc, Mutex};

use super::Policy;
use super::tripwire::Tripwire;
use crate::{OpenError, Options, Reach, lock};

pub(crate) struct Terms {
    /// What the next executor gets.
    next: Mutex<(Arc<Options>, Arc<Policy>)>,
    tripwire: Tripwire,
}

impl Terms {
    pub(crate) fn new(options: &Options, policy: Arc<Policy>) -> Self {
        let tripwire = Tripwire::new(options.root.clone(), policy.repository.clone());
        Self { next: Mutex::new((options.clone().into(), policy)), tripwire }
    }

    pub(crate) fn is_read_only(&self) -> bool {
        lock(&self.next).0.read_only
    }

    pub(crate) fn current(&self) -> (Arc<Options>, Arc<Policy>) {
        let (options, policy) = lock(&self.next).clone();
        let policy = if options.read_only { policy.without_writes().into() } else { policy };
        (options, policy)
    }

    /// Nothing changes unless `check` accepts the new policy.
    pub(crate) fn change(
        &self,
        change: &Reach,
        check: impl FnOnce(&Policy) -> Result<(), OpenError>,
    ) -> Result<(), OpenError> {
        let mut next = lock(&self.next);
        let (mut options, mut policy) = (Options::clone(&next.0), Policy::clone(&next.1));
        // The rest of the policy stays as it was first worked out, since commands may have forged its sources since.
        match change {
            Reach::ReadOnly(is) => options.read_only = *is,
            Reach::Grant { path, write } => policy.grant(&mut options, path, *write)?,
        }
        check(&policy)?;
        *next = (options.into(), policy.into());
        Ok(())
    }

    /// Warnings about changes to git's hooks and config since the last call.
    pub(crate) fn audit(&self) -> Vec<String> {
        self.tripwire.check()
    }
}
