//! The `python` tool: one persistent interpreter, in which the other tools are functions.

mod frames;
mod kernel;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::time::Duration;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use ironhand_events::{Content, Outcome, Subject, ToolSpec, text_of};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

use self::frames::{Call, Message, Piece};
use self::kernel::{Kernel, Surroundings};
use crate::terminal::capture::Capture;
use crate::{Context, Tool, ToolError, ToolOutput, parse_arguments, spec_of};

const NAME: &str = "python";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(24 * 3600);
/// How long a cell has to stop, before its interpreter is killed. An interrupted call has a second in all.
const STOP_WAIT: Duration = Duration::from_secs(3);
const INTERRUPT_WAIT: Duration = Duration::from_millis(700);
const MOST_IMAGES: usize = 6;

/// The interpreter starts at the first call.
#[derive(Default)]
pub struct Python(Mutex<Option<Kernel>>);

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    code: String,
    /// Seconds until the cell is interrupted. Default 120.
    timeout: Option<f64>,
    /// First start a new interpreter.
    #[serde(default)]
    reset: bool,
}

#[async_trait]
impl Tool for Python {
    fn spec(&self) -> ToolSpec {
        spec_of::<Arguments>(NAME, include_str!("../prompts/python.md"))
    }

    async fn preview(&self, arguments: Value, _: Context) -> Result<Option<Subject>, ToolError> {
        Ok(Some(Subject::Code { code: parse_arguments::<Arguments>(arguments)?.code }))
    }

    async fn call(&self, arguments: Value, context: Context) -> Result<ToolOutput, ToolError> {
        let Arguments { code, timeout, reset } = parse_arguments(arguments)?;
        let timeout = timeout.filter(|&seconds| seconds > 0.0).map_or(DEFAULT_TIMEOUT, |seconds| {
            Duration::try_from_secs_f64(seconds).unwrap_or(LONGEST_TIMEOUT).min(LONGEST_TIMEOUT)
        });
        let (host, mut slot) = (context.host(), self.0.lock().await);
        let mut cell = Cell {
            context: &context,
            capture: Capture::new(host),
            images: Vec::new(),
            caveats: HashSet::new(),
            timeout,
        };

        // Out of its slot while it runs, so that a call which is dropped takes the interpreter with it.
        let surroundings = Surroundings::find(&context).await?;
        let old = slot.take().filter(|kernel| !reset && kernel.is_alive());
        let mut kernel = match old {
            Some(kernel) if kernel.interpreter == surroundings.interpreter => kernel,
            old => {
                let starting = host.interrupt().run_until_cancelled(Kernel::start(&context, &surroundings));
                let Some((kernel, remark)) = starting.await.transpose()? else {
                    return Ok(ToolOutput::interrupted());
                };
                let note = match old {
                    Some(_) => Some(format!(
                        "The terminal now uses {}, so this is a new interpreter. Variables are gone.",
                        kernel.interpreter
                    )),
                    None if !reset && host.state(NAME).is_some() => {
                        Some("This is a new interpreter. Variables are gone.".into())
                    }
                    None => None,
                };
                let elsewhere = (!surroundings.is_terminals).then(|| {
                    format!(
                        "This is {}. To install packages for it, activate that environment in the terminal.",
                        kernel.interpreter
                    )
                });
                for note in note.into_iter().chain(elsewhere).chain(remark) {
                    cell.capture.push_note(&note).await;
                }
                kernel
            }
        };

        let setting = kernel.changes(surroundings, host);
        kernel.send(&json!({"code": code, "setting": setting})).await;
        let (outcome, is_alive) = cell.follow(&mut kernel).await;
        *slot = is_alive.then_some(kernel);
        host.set_state(NAME, if is_alive { true.into() } else { Value::Null });

        let text = cell.capture.finish().await;
        let text =
            if text.trim().is_empty() && cell.images.is_empty() { "[no output]" } else { text.trim_end() };
        let content: Vec<_> = [Content::text(text)].into_iter().chain(cell.images).collect();
        Ok(ToolOutput { outcome, ..content.into() })
    }
}

struct Cell<'a> {
    context: &'a Context,
    capture: Capture<'a>,
    images: Vec<Content>,
    caveats: HashSet<String>,
    timeout: Duration,
}

impl Cell<'_> {
    /// Returns how it went, and whether the interpreter lives on.
    async fn follow(&mut self, kernel: &mut Kernel) -> (Outcome, bool) {
        let interrupt = self.context.host().interrupt();
        let (mut deadline, mut stopped) = (Instant::now() + self.timeout, None::<(Outcome, String)>);
        let (last_call, held_before) = (deadline, self.context.host().time_held());
        loop {
            let piece = tokio::select! {
                biased;
                () = interrupt.cancelled(), if stopped.is_none() => {
                    (deadline, stopped) = (Instant::now() + INTERRUPT_WAIT, Some((Outcome::Interrupted, "The run was interrupted".into())));
                    kernel.interrupt().await;
                    continue;
                }
                () = sleep_until(deadline) => {
                    if let Some((outcome, why)) = stopped {
                        self.capture.push_note(&format!("{why}, and the cell would not stop. The interpreter was ended, with its variables.")).await;
                        return (outcome, false);
                    }
                    (deadline, stopped) = self.time_out(kernel).await;
                    continue;
                }
                piece = kernel.next() => piece,
            };
            match piece {
                Some(Piece::Output(bytes)) => self.capture.push(&bytes).await,
                Some(Piece::Message(Message::Image { image })) => {
                    if let Ok(bytes) = BASE64_STANDARD.decode(image) {
                        self.show(|context| context.image(bytes)).await;
                    }
                }
                Some(Piece::Message(Message::Call { call, number }))
                    if stopped.is_none()
                        && Instant::now() < last_call + (self.context.host().time_held() - held_before) =>
                {
                    // A call has its own timeout, and the cell gets to use its result. Only no new one starts.
                    let started = Instant::now();
                    kernel.send(&json!({number: self.call_tool(call).await})).await;
                    deadline += started.elapsed();
                }
                Some(Piece::Message(Message::Call { number, .. })) => {
                    if stopped.is_none() {
                        (deadline, stopped) = self.time_out(kernel).await;
                    }
                    kernel
                        .send(&json!({number: {"failed": true, "text": "The cell is being stopped."}}))
                        .await;
                }
                Some(Piece::Message(Message::Done { done })) => {
                    let Some((outcome, why)) = stopped else {
                        return (if done { Outcome::Done } else { Outcome::Failed }, true);
                    };
                    self.capture
                        .push_note(&format!("{why}, so the cell was stopped. Variables are kept."))
                        .await;
                    return (outcome, true);
                }
                Some(Piece::Message(Message::Ready { .. })) => {}
                None => {
                    self.capture
                        .push_note(&format!(
                            "The interpreter ended ({}). The next cell gets a new one.",
                            kernel.end()
                        ))
                        .await;
                    return (Outcome::Failed, false);
                }
            }
        }
    }

    /// Returns how long the cell has to stop, and why it has to.
    async fn time_out(&self, kernel: &Kernel) -> (Instant, Option<(Outcome, String)>) {
        kernel.interrupt().await;
        (
            Instant::now() + STOP_WAIT,
            Some((Outcome::Failed, format!("The timeout of {} s ran out", self.timeout.as_secs_f64()))),
        )
    }

    async fn call_tool(&mut self, Call { name, arguments }: Call) -> Value {
        let output = match self.context.host().call_tool(&name, arguments).await {
            Ok(output) => output,
            Err(error) => return json!({"failed": true, "text": error.to_string()}),
        };
        let given = output.value.as_ref().map_or_else(|| text_of(&output.content), Value::to_string);
        let masked = self.context.host().masker().find_placeholder(&given);
        let masked = masked.map(|mask| {
            format!(
                "`{name}` returned {mask} in place of a secret. Writing that back would destroy the secret."
            )
        });
        for caveat in masked.into_iter().chain(output.value_caveat.clone()) {
            if self.caveats.insert(caveat.clone()) {
                self.capture.push_note(&caveat).await;
            }
        }
        // An image cannot be printed, so it goes to the model by itself.
        for image in output.content.iter().filter(|part| part.blob().is_some()) {
            self.show(|_| image.clone()).await;
        }
        json!({"failed": output.outcome != Outcome::Done, "text": text_of(&output.content), "value": output.value})
    }

    async fn show(&mut self, image: impl FnOnce(&Context) -> Content) {
        match self.images.len() {
            ..MOST_IMAGES => self.images.push(image(self.context)),
            _ => {
                self.capture
                    .push_note(&format!("An image is not shown: one cell can show {MOST_IMAGES}."))
                    .await
            }
        }
    }
}
