use ironhand_sdk::{Context, Conversation, ToolError, tool};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct CountWords {
    /// The file whose words to count.
    path: String,
}

async fn count_words(arguments: CountWords, context: Context) -> Result<String, ToolError> {
    // This reads through the sandbox, so the model cannot point it at your other files.
    let text = String::from_utf8(context.read_file(&arguments.path).await?)?;
    Ok(format!("{} words", text.split_whitespace().count()))
}

#[tokio::main]
async fn main() -> ironhand_sdk::Result<()> {
    ironhand_sdk::init();
    let count_words = tool("count_words", "Count the words in a file.", count_words);
    let conversation = Conversation::builder().tool(count_words).start().await?;
    conversation.send("How many words does README.md have?").await?;
    println!("{}", conversation.run().await?);
    Ok(())
}
