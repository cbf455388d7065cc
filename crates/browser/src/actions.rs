//! The browser's tools. Each is the struct of its arguments, with what it does.

mod input;
mod navigation;
mod reading;

use std::sync::Arc;

use ironhand_tools::{Context, Tool, read_only, tool};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::browser::{Browser, Keeper};
use crate::chromium::Fault;
use crate::report::Show;

pub(crate) trait Action: DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &str;
    const DESCRIPTION: &str;
    const IS_READ_ONLY: bool = false;

    fn run(
        self,
        browser: &mut Browser,
        context: &Context,
    ) -> impl Future<Output = Result<Show, Fault>> + Send;
}

pub(crate) fn tools(keeper: &Arc<Keeper>) -> Vec<Arc<dyn Tool>> {
    let offers = [
        offer::<navigation::Navigate>,
        offer::<reading::GetState>,
        offer::<reading::GetContent>,
        offer::<input::Click>,
        offer::<input::Type>,
        offer::<input::Select>,
        offer::<input::Press>,
        offer::<input::Hover>,
        offer::<input::Scroll>,
        offer::<input::Upload>,
        offer::<input::AnswerDialog>,
        offer::<reading::WaitFor>,
        offer::<reading::Evaluate>,
        offer::<navigation::GoBack>,
        offer::<navigation::ListTabs>,
        offer::<navigation::SwitchTab>,
        offer::<navigation::CloseTab>,
        offer::<navigation::Resize>,
    ];
    offers.iter().map(|offer| offer(keeper.clone())).collect()
}

fn offer<A: Action>(keeper: Arc<Keeper>) -> Arc<dyn Tool> {
    let tool = tool(A::NAME, A::DESCRIPTION, move |action: A, context: Context| {
        let keeper = keeper.clone();
        async move { keeper.run(action, &context).await }
    });
    if A::IS_READ_ONLY { Arc::new(read_only(tool)) } else { Arc::new(tool) }
}
