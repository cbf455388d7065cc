//! The manual's examples in Rust, word for word, with what they leave out.
#![expect(dead_code, unused_variables, reason = "they are only compiled")]

use std::time::Duration;

use ironhand_sdk::hooks::{Point, Verdict};
use ironhand_sdk::{Builder, Config, Conversation, Result, Sandbox};

async fn starting() -> Result<()> {
    let config = Config::load()?.set("llm.model", "openai/gpt-5.5")?.set("sandbox.network", false)?;
    let conversation = Conversation::builder().config(config).directory("path/to/repo").start().await?;
    Ok(())
}

async fn on_a_server(token: String) -> Result<()> {
    let config = Config::load()?.on_server("http://127.0.0.1:8000", &token)?.set("confirm", "risky")?;
    let conversation = Conversation::builder().config(config).directory("parser").start().await?;
    Ok(())
}

fn hooking() {
    let builder = Conversation::builder().hook(Point::Stop, async |input| match input.message {
        Some(answer) if answer.contains("TODO") => Verdict::block("Finish what is left."),
        _ => Verdict::pass(),
    });
}

fn parsing_tests(builder: Builder) {
    use ironhand_sdk::events::{TestFailure, TestReport};

    fn tap(output: &str) -> Option<TestReport> {
        let mut report = TestReport::new("TAP");
        for line in output.split_once("TAP version")?.1.lines() {
            report.passed += u64::from(line.starts_with("ok "));
            if let Some(name) = line.strip_prefix("not ok ") {
                report.failed += 1;
                report.failures.push(TestFailure::new(name, ""));
            }
        }
        Some(report)
    }

    let builder = builder.test_parser(tap);
}

async fn a_sandbox_alone() -> Result<()> {
    let config = Config::load()?.set("image.name", "python:3.13")?.set("sandbox.allow_hosts", "pypi.org")?;
    let sandbox = Sandbox::open(&config, "path/to/repo").await?;
    sandbox.write("check.py", "print(6 * 7)").await?;
    let output = sandbox.exec("python check.py", Duration::from_secs(60)).await?;
    sandbox.close().await;
    Ok(())
}
