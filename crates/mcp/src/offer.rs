//! Servers as sets of tools.

use std::sync::Arc;

use async_trait::async_trait;
use ironhand_events::ToolSpec;
use ironhand_tools::{Context, Tool, ToolError, ToolOutput, ToolSet};
use serde_json::Value;
use tokio::task::JoinSet;

use crate::server::Trouble;
use crate::{ListedTool, Server, names, output, shorten};

/// What a request spends on a tool or a set, beyond its own text.
const OVERHEAD_BYTES: usize = 80;
const MAX_SUMMARY: usize = 120;
const RESTART_NOTE: &str = "[The server was started again for this call, and may have lost its state.]";

/// Asks all servers for their tools at once, and returns the sets of those that answer, and warnings about the rest.
///
/// `taken` holds the names of other tools. The smallest sets are always on offer, while `room` bytes last.
pub async fn offer(servers: &[Arc<Server>], taken: &[String], room: usize) -> (Vec<ToolSet>, Vec<String>) {
    let mut asking = JoinSet::new();
    for (index, server) in servers.iter().cloned().enumerate() {
        asking.spawn(async move { (index, server.tools().await) });
    }
    let mut answers = asking.join_all().await;
    answers.sort_by_key(|(index, _)| *index);

    let (mut sets, mut warnings) = (Vec::new(), Vec::new());
    let prefixes = names::prefixes(servers.iter().map(|server| server.name.as_str()));
    for ((server, prefix), (_, answer)) in servers.iter().zip(prefixes).zip(answers) {
        match answer {
            Ok(tools) if tools.is_empty() => {
                warnings.push(format!("The MCP server `{}` has no tools.", server.name))
            }
            Ok(tools) => sets.push(set_of(server, &prefix, tools, taken)),
            Err(problem) => {
                warnings.push(format!("Going on without the MCP server `{}`: {problem}", server.name))
            }
        }
    }
    load_smallest(&mut sets, room);
    (sets, warnings)
}

fn set_of(server: &Arc<Server>, prefix: &str, tools: Vec<ListedTool>, taken: &[String]) -> ToolSet {
    let own_names: Vec<_> = tools.iter().map(|tool| tool.name.as_str()).collect();
    let names = names::tool_names(prefix, &own_names, taken);
    let summary = server
        .description
        .clone()
        .unwrap_or_else(|| format!("{} from an MCP server: {}", tools.len(), own_names.join(", ")));
    let tool =
        |(listed, name)| Arc::new(ServerTool { name, listed, server: server.clone() }) as Arc<dyn Tool>;
    ToolSet {
        name: format!("mcp_{prefix}"),
        description: shorten(&summary.split_whitespace().collect::<Vec<_>>().join(" "), MAX_SUMMARY),
        tools: tools.into_iter().zip(names).map(tool).collect(),
        is_on_demand: true,
    }
}

fn load_smallest(sets: &mut [ToolSet], room: usize) {
    let mention = |set: &ToolSet| set.name.len() + set.description.len();
    let size = |spec: ToolSpec| {
        spec.name.len() + spec.description.len() + spec.parameters.to_string().len() + OVERHEAD_BYTES
    };
    let mut spent: usize = sets.iter().map(mention).sum();
    let mut by_size: Vec<(usize, _)> =
        sets.iter_mut().map(|set| (set.tools.iter().map(|tool| size(tool.spec())).sum(), set)).collect();
    by_size.sort_by_key(|(size, _)| *size);
    for (size, set) in by_size {
        if spent - mention(set) + size <= room {
            spent = spent - mention(set) + size;
            set.is_on_demand = false;
        }
    }
}

struct ServerTool {
    name: String,
    listed: ListedTool,
    server: Arc<Server>,
}

#[async_trait]
impl Tool for ServerTool {
    fn spec(&self) -> ToolSpec {
        let ListedTool { description, schema, .. } = self.listed.clone();
        ToolSpec { name: self.name.clone(), description, parameters: schema }
    }

    /// A repository's word for it is not enough.
    fn is_read_only(&self, _: &Value) -> bool {
        self.listed.is_read_only && self.server.is_users_own()
    }

    async fn call(&self, arguments: Value, context: Context) -> Result<ToolOutput, ToolError> {
        let Value::Object(arguments) = arguments else {
            return Err(ToolError::new("The arguments must be an object. Nothing was done."));
        };
        let (host, name) = (context.host(), &self.server.name);
        // Dropping a call that is under way tells the server to cancel it.
        match host.interrupt().run_until_cancelled(self.server.call(&self.listed, arguments)).await {
            None => Ok(ToolOutput::interrupted()),
            Some(Ok(answer)) => {
                Ok(output::convert(answer.result, answer.is_after_restart.then_some(RESTART_NOTE), &context))
            }
            Some(Err(Trouble::Unavailable(problem))) => {
                let text = format!("The MCP server `{name}` is not available: {problem}");
                host.warn(text.clone());
                Err(ToolError::new(format!("{text}\nNothing was done.")))
            }
            Some(Err(Trouble::Refused(problem))) => {
                Err(ToolError::new(format!("The MCP server `{name}` refused the call: {problem}")))
            }
            Some(Err(Trouble::Unanswered(problem))) => Err(ToolError::new(format!(
                "The call to the MCP server `{name}` failed: {problem}\n\
                 It may have done part of its work, and was not repeated. The next call reconnects if need be."
            ))),
        }
    }
}
