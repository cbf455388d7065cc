//! Talks to one tab.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{ANSWER_TIME, Chromium, Fault, State};

pub(crate) struct Page<'a> {
    pub chromium: &'a Chromium,
    pub id: u64,
    pub target: String,
    pub session: String,
    pub document: u64,
}

impl Chromium {
    /// The current tab. If none is left, one is opened.
    pub(crate) async fn page(&self) -> Result<Page<'_>, Fault> {
        match self.find_page(|_| true) {
            Some(page) => Ok(page),
            None => self.open_tab().await,
        }
    }

    /// The tab that was current last, among those with a fitting id.
    pub(crate) fn find_page(&self, fits: impl Fn(u64) -> bool) -> Option<Page<'_>> {
        self.state(|state| {
            let tab = state.tabs.iter().rfind(|tab| fits(tab.id))?;
            let (target, session) = (tab.target.clone(), tab.session.clone());
            Some(Page { chromium: self, id: tab.id, target, session, document: tab.document })
        })
    }

    pub(crate) async fn open_tab(&self) -> Result<Page<'_>, Fault> {
        let before = self.state(|state| state.last_tab);
        self.call("Target.createTarget", json!({ "url": "about:blank" })).await?;
        // Chromium announces a tab before it answers.
        let page = self.find_page(|id| id > before);
        let page = page.ok_or_else(|| Fault::Told("No more tabs can be opened. Close one.".into()))?;
        // A tab that navigates before it has taken in its first commands can crash.
        page.call("Runtime.evaluate", json!({ "expression": "0" })).await?;
        Ok(page)
    }
}

impl Page<'_> {
    pub(crate) async fn call(&self, method: &str, params: Value) -> Result<Value, Fault> {
        self.ask(method, params, ANSWER_TIME).await
    }

    /// Gives up as soon as it is clear that the page will not answer.
    pub(crate) async fn ask<T: DeserializeOwned>(
        &self,
        method: &str,
        params: Value,
        limit: Duration,
    ) -> Result<T, Fault> {
        if let Some(fault) = self.chromium.state(|state| self.obstacle(state)) {
            return Err(fault);
        }
        let blocked = async {
            loop {
                self.chromium.until(|state| self.obstacle(state).is_some()).await;
                if let Some(fault) = self.chromium.state(|state| self.obstacle(state)) {
                    return fault;
                }
            }
        };
        tokio::select! {
            biased;
            answer = self.chromium.ask(Some(&self.session), method, params, limit) => answer,
            fault = blocked => Err(fault),
        }
    }

    /// Does not wait for an answer, so it also reaches a page that is stuck.
    pub(crate) fn tell(&self, method: &str) {
        self.chromium.link.send(Some(&self.session), method, json!({}), None);
    }

    fn obstacle(&self, state: &State) -> Option<Fault> {
        match state.tab(&self.session) {
            _ if state.has_ended => Some(Fault::Ended),
            // Tabs may share a process, so a dialog in one can stop another.
            _ if !state.dialogs.is_empty() => Some(Fault::Dialog),
            None => Some(Fault::Refused("the tab has closed".into())),
            Some(tab) if tab.has_crashed => {
                Some(Fault::Told("The page crashed, perhaps for lack of memory. Navigate to go on.".into()))
            }
            Some(_) => None,
        }
    }

    /// Runs `Runtime.evaluate` or `Runtime.callFunctionOn`, and returns the remote object that results.
    pub(crate) async fn script(&self, method: &str, params: Value) -> Result<Value, Fault> {
        let mut answer = self.call(method, params).await?;
        if let Some(details) = answer.get("exceptionDetails") {
            let thrown = &details["exception"];
            let words = [&thrown["description"], &thrown["value"], &details["text"]];
            let words = words.into_iter().find_map(Value::as_str).unwrap_or_default();
            return Err(Fault::Told(format!("The script failed: {words}")));
        }
        Ok(answer.get_mut("result").map(Value::take).unwrap_or_default())
    }

    /// Evaluates `expression` in a frame, out of the sight and reach of the page's own scripts.
    pub(crate) async fn evaluate(&self, frame: &str, expression: &str) -> Result<Value, Fault> {
        let world = self
            .call("Page.createIsolatedWorld", json!({ "frameId": frame, "worldName": "ironhand" }))
            .await?;
        let params = json!({
            "expression": expression, "contextId": world["executionContextId"],
            "returnByValue": true, "awaitPromise": true,
        });
        let mut result = self.script("Runtime.evaluate", params).await?;
        Ok(result.get_mut("value").map(Value::take).unwrap_or_default())
    }

    pub(crate) async fn mouse(&self, kind: &str, [x, y]: [f64; 2], mut more: Value) -> Result<(), Fault> {
        (more["type"], more["x"], more["y"]) = (kind.into(), x.into(), y.into());
        self.input("Input.dispatchMouseEvent", more).await
    }

    /// An event that closes its own tab gets no answer, and has worked.
    pub(crate) async fn input(&self, method: &str, params: Value) -> Result<(), Fault> {
        match self.call(method, params).await {
            Err(Fault::Refused(_)) if self.chromium.state(|state| state.tab(&self.session).is_none()) => {
                Ok(())
            }
            answer => answer.map(drop),
        }
    }
}
