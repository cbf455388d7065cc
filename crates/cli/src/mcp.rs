//! `ironhand mcp`.

use crate::args::Common;
use crate::failure::{Exit, Failure};

#[derive(clap::Args)]
pub(crate) struct Args {}

pub(crate) async fn run(_: &Common, _: Args) -> Result<Exit, Failure> {
    Err(Failure::usage("this build has no MCP client"))
}
