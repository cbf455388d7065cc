//! The flags that stand for settings, which `run`, the interface and `acp` share.

use clap::Args;
use ironhand_sdk::Config;

#[derive(Args, Default)]
pub(crate) struct Choices {
    /// The model, as provider/name, or the name of a profile
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// How the model calls tools. `text` is for models without tool calls, and `code` has it write Python [default: tools]
    #[arg(long, value_parser = ["tools", "text", "code"])]
    actions: Option<String>,
    /// Where commands run. `native` is a sandbox on this machine, and `local` is none [default: native]
    #[arg(long, value_parser = ["native", "local", "docker", "kubernetes", "ssh", "remote"])]
    workspace: Option<String>,
    /// The image for `docker` or `kubernetes`: any that has bash. By itself it means `docker`
    #[arg(long)]
    image: Option<String>,
    /// Whether commands can reach the network [default: on]
    #[arg(long, value_parser = ["on", "off"])]
    network: Option<String>,
    /// Offer only these tools [default: all]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    tools: Option<Vec<String>>,
    /// Stop, resumably, after this many steps [default: 500]
    #[arg(long, value_name = "N", value_parser = step_count)]
    max_steps: Option<u64>,
    /// Stop, resumably, before the whole conversation costs more than this. `none` lifts the limit
    #[arg(long, value_name = "USD")]
    max_cost: Option<String>,
    /// Stop, resumably, after this long, such as 45m or 1h30m
    #[arg(long, value_name = "TIME")]
    max_time: Option<String>,
    /// A command that has to pass in the sandbox before the agent may finish
    #[arg(long, value_name = "COMMAND")]
    verify: Option<String>,
    /// Put the files back if the run ends without passing --verify
    #[arg(long)]
    rollback: bool,
    /// When to ask before an action runs [default: never in a sandbox, risky without one]
    #[arg(long, value_parser = ["never", "risky", "always"])]
    confirm: Option<String>,
    /// The same as --confirm never
    #[arg(long, alias = "yolo", conflicts_with = "confirm")]
    always_approve: bool,
    #[arg(long, hide = true, conflicts_with_all = ["confirm", "always_approve"])]
    llm_approve: bool,
    /// Only read and plan: the sandbox lets nothing change the workspace. `--plan=off` ends that
    #[arg(long, require_equals = true, num_args = 0..=1, default_missing_value = "on", value_parser = ["on", "off"])]
    pub(super) plan: Option<String>,
    /// Give the agent tools for this repository's issues and pull requests
    #[arg(long = "repo", value_name = "URL")]
    repository: Option<String>,
    /// Give commands this secret as a variable, from the environment or `ironhand secret`. It is masked everywhere
    #[arg(long = "secret", value_name = "NAME")]
    secrets: Vec<String>,
}

impl Choices {
    /// The flags that a resumed conversation does not keep by itself, each after a space.
    pub(crate) fn to_repeat(&self) -> String {
        let flags =
            self.workspace.iter().filter(|name| *name == "local").map(|name| format!(" --workspace {name}"));
        let secrets = self.secrets.iter().map(|name| format!(" --secret {name}"));
        let repository = self.repository.iter().map(|url| format!(" --repo {url}"));
        flags.chain(secrets).chain(repository).chain(self.rollback.then(|| " --rollback".into())).collect()
    }

    pub(crate) fn apply(&self, config: Config) -> ironhand_sdk::Result<Config> {
        let shorthand =
            [(self.always_approve, "never"), (self.llm_approve, "risky")].into_iter().find(|(is, _)| *is);
        let settings = [
            ("llm.model", self.model.clone()),
            ("llm.actions", self.actions.clone()),
            // Quoted, so that a command such as `true` stays text.
            (
                "verify.command",
                self.verify.clone().map(|command| serde_json::Value::from(command).to_string()),
            ),
            ("verify.rollback", self.rollback.then(|| "true".into())),
            ("confirm", self.confirm.clone().or(shorthand.map(|(_, policy)| policy.into()))),
            ("forge.repository", self.repository.clone()),
            ("plan", self.plan.clone()),
            ("max_cost", self.max_cost.clone()),
            ("max_time", self.max_time.clone()),
            ("workspace", self.workspace.clone()),
            ("image.name", self.image.clone().map(|name| serde_json::Value::from(name).to_string())),
            ("sandbox.network", self.network.clone()),
            ("tools", self.tools.as_deref().map(list)),
            ("max_steps", self.max_steps.map(|steps| steps.to_string())),
        ];
        settings
            .into_iter()
            .filter_map(|(key, value)| Some((key, value?)))
            .chain(self.secrets.iter().map(|name| ("secrets", name.clone())))
            .try_fold(config, |config, (key, value)| config.set(key, value))
            .and_then(ironhand_forge::equip)
    }
}

pub(super) fn list(names: &[String]) -> String {
    let names = names.iter().map(|name| name.trim()).filter(|name| !name.is_empty());
    names.collect::<serde_json::Value>().to_string()
}

fn step_count(text: &str) -> Result<u64, &'static str> {
    text.parse().ok().filter(|&steps| steps > 0).ok_or("give a whole number from 1")
}
