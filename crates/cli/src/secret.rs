//! `ironhand secret`.

use crate::args::Common;
use crate::failure::{Exit, Failure};

#[derive(clap::Args)]
pub(crate) struct Args {}

pub(crate) async fn run(_common: &Common, _args: Args) -> Result<Exit, Failure> {
    Err(Failure::usage("not built yet"))
}
