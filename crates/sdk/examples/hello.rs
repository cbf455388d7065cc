use ironhand_sdk::Conversation;

#[tokio::main]
async fn main() -> ironhand_sdk::Result<()> {
    ironhand_sdk::init();
    let conversation = Conversation::builder().start().await?;
    conversation.send("Write three facts about this project into FACTS.md").await?;
    println!("{}", conversation.run().await?);
    Ok(())
}
