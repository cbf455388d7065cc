use ironhand_sdk::events::{Block, Reply, Stop, ToolCall};
use ironhand_sdk::provider::{Deltas, Failure, Message, Provider, Request};
use ironhand_sdk::{Conversation, async_trait};

/// Stands where a call to your own model would: it runs one command, and then answers.
struct Scripted;

#[async_trait]
impl Provider for Scripted {
    async fn reply(&self, request: Request, _: Deltas<'_>) -> Result<Reply, Failure> {
        let block = match request.messages.last() {
            Some(Message::ToolResult(result)) => Block::text(format!("It said {:?}", result.content)),
            _ => Block::ToolCall(ToolCall::new("1", "terminal", r#"{"command": "echo $((6 * 7))"}"#)),
        };
        Ok(Reply::new(vec![block], Stop::Complete, None))
    }
}

#[tokio::main]
async fn main() -> ironhand_sdk::Result<()> {
    ironhand_sdk::init();
    let conversation =
        Conversation::builder().provider("scripted", Scripted).model("scripted").start().await?;
    conversation.send("What is six times seven?").await?;
    println!("{}", conversation.run().await?);
    Ok(())
}
