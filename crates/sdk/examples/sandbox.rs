//! The sandbox alone, as the hands of an agent that is not Ironhand's. Each line of input is a command, and each
//! line of output is its result as JSON. `workspace` in the settings chooses where they run.

use std::time::Duration;

use ironhand_sdk::{Config, Sandbox};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    ironhand_sdk::init();
    let sandbox = Sandbox::open(&Config::load()?, ".").await?;
    for command in std::io::stdin().lines() {
        let output = sandbox.exec(&command?, Duration::from_secs(120)).await?;
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        println!(
            "{}",
            serde_json::json!({"exit_code": output.exit_code, "stdout": stdout, "stderr": stderr})
        );
    }
    sandbox.close().await.iter().for_each(|warning| eprintln!("{warning}"));
    Ok(())
}
