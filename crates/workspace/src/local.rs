//! The `local` backend: this machine, unconfined.

use async_trait::async_trait;
use ironhand_executor::Launch;

use crate::options::create_private;
use crate::{Backend, Connection, Description, OpenError, Options, Workspace, process};

struct Local {
    options: Options,
    description: Description,
}

pub(crate) async fn open(options: &Options) -> Result<(Workspace, Vec<String>), OpenError> {
    if !options.sandbox.network {
        let message =
            "the `local` workspace has no sandbox, so it cannot honour `--network off`; use `native`";
        return Err(OpenError::Settings(message.into()));
    }
    let description = Description {
        backend: "local".into(),
        network: true,
        hidden: options.hidden.clone(),
        root: options.directory().into(),
        directory: options.directory().into(),
        temp: create_private(&options.temp)?,
        ..Description::default()
    };
    let (workspace, mut warnings) = Workspace::start(Local { options: options.clone(), description }).await?;
    warnings.push("There is no sandbox: commands run with all your rights, and can read your keys.".into());
    Ok((workspace, warnings))
}

#[async_trait]
impl Backend for Local {
    fn description(&self) -> &Description {
        &self.description
    }

    async fn connect(&self) -> Result<Connection, OpenError> {
        let mut environment = self.options.environment.clone();
        environment.retain(|_, value| !self.options.holds_secret(value));
        environment.extend(self.options.passed.clone());
        let command = process::executor_command(&self.options);
        let hello = self.options.hello(&self.description.root, environment);
        process::spawn(command, &Launch::Supervise { policy: None }, hello, &self.options).await
    }
}
