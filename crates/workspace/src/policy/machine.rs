//! What commands need of this machine, in order to run its programs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ironhand_executor::protocol::HomeEntry;

use super::{project_name, system, toolchains};
use crate::links::Resolved;
use crate::options::create_private;
use crate::{OpenError, Options};

pub(super) struct Machine {
    pub home: PathBuf,
    pub home_entries: BTreeMap<PathBuf, HomeEntry>,
    pub temp: PathBuf,
    /// The system and the toolchains. A policy may still refuse some.
    pub readable: Vec<Resolved>,
}

impl Machine {
    /// Also creates the sandbox's home and its temp folder.
    pub(super) fn survey(options: &Options) -> Result<Self, OpenError> {
        let found = toolchains::find(options);
        let paths = system::READABLE.iter().map(Path::new).chain(found.readable.iter().map(PathBuf::as_path));
        Ok(Self {
            home: create_private(&options.homes.join(project_name(&options.root)))?,
            temp: create_private(&options.temp)?,
            readable: paths.filter_map(Resolved::new).collect(),
            home_entries: found.home_entries,
        })
    }
}
