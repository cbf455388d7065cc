//! The `local` backend: this machine, unconfined.

use async_trait::async_trait;
use ironhand_executor::Launch;

use crate::client::Services;
use crate::options::create_private;
use crate::{Backend, Connection, Description, OpenError, Options, Workspace, process};

struct Local {
    options: Options,
    description: Description,
}

pub(crate) async fn open(options: &Options) -> Result<(Workspace, Vec<String>), OpenError> {
    let description = Description {
        root: options.directory().into(),
        temp: create_private(&options.temp)?,
        ..options.description()
    };
    let local = Local { options: options.clone(), description };
    let (workspace, mut warnings) = Workspace::start_with(local, Services::new(options, None)).await?;
    warnings.push("There is no sandbox: commands run with all your rights, and can read your keys.".into());
    Ok((workspace, warnings))
}

#[async_trait]
impl Backend for Local {
    fn description(&self) -> &Description {
        &self.description
    }

    async fn connect(&self) -> Result<Connection, OpenError> {
        let mut environment = self.options.environment_without_secrets();
        environment.extend(self.options.passed.clone());
        let command = process::executor_command(&self.options);
        let hello = self.options.hello(&self.description.root, environment);
        process::spawn(command, &Launch::Supervise { policy: None }, hello, &self.options).await
    }
}
