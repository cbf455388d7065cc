//! OpenTelemetry spans: a run has steps, and a step has its call to the model and its tools.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use ironhand_sdk::events::{Event, EventId, EventKind, Outcome, Reply, Status};
use ironhand_sdk::hosting::Host;
use ironhand_sdk::{Error, ErrorKind};
use opentelemetry::trace::{self, SpanBuilder, SpanKind, TraceContextExt, TracerProvider};
use opentelemetry::{Context, KeyValue};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider};

use super::word;

/// Either turns tracing on. The exporter reads them, and the other usual ones, itself.
const ENDPOINT_VARIABLES: [&str; 2] = ["OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"];

pub(crate) struct Traces(Option<SdkTracerProvider>);

/// One conversation's open spans.
pub(super) struct Trace {
    tracer: SdkTracer,
    conversation: String,
    run: Option<Context>,
    step: Option<Context>,
    /// The tool and the calling cell of each action that has been proposed.
    proposed: HashMap<EventId, (String, Option<EventId>)>,
    tools: HashMap<EventId, Context>,
    /// When the last thing happened that a request to the model has to wait for.
    ready: SystemTime,
}

impl Traces {
    pub(crate) async fn new(host: &Host) -> Result<Self, Error> {
        if !ENDPOINT_VARIABLES
            .iter()
            .any(|name| std::env::var(name).is_ok_and(|value| !value.trim().is_empty()))
        {
            return Ok(Self(None));
        }
        let name = host.variable("OTEL_SERVICE_NAME").unwrap_or("ironhand".into());
        let build = || {
            let exporter = opentelemetry_otlp::SpanExporter::builder()
                .with_http()
                .build()
                .map_err(|error| error.to_string())?;
            let resource = Resource::builder().with_service_name(name).build();
            Ok(SdkTracerProvider::builder().with_batch_exporter(exporter).with_resource(resource).build())
        };
        let built = tokio::task::spawn_blocking(build).await.map_err(|error| error.to_string()).flatten();
        let wrong = |why| {
            Error::new(
                ErrorKind::Config,
                format!("traces cannot be exported: {why}. Check the OTEL_ variables"),
            )
        };
        Ok(Self(Some(built.map_err(wrong)?)))
    }

    pub(super) fn of(&self, conversation: &str) -> Option<Trace> {
        let (tracer, (run, step, proposed, tools)) =
            (self.0.as_ref()?.tracer("ironhand"), Default::default());
        Some(Trace {
            tracer,
            conversation: conversation.into(),
            run,
            step,
            proposed,
            tools,
            ready: SystemTime::now(),
        })
    }

    /// Sends what is left.
    pub(crate) async fn close(&self) {
        if let Some(provider) = self.0.clone() {
            let _ = tokio::task::spawn_blocking(move || provider.shutdown()).await;
        }
    }
}

impl Trace {
    pub(super) fn take(&mut self, event: &Event) {
        let time = SystemTime::UNIX_EPOCH + Duration::from_micros(event.time.as_microsecond().unsigned_abs());
        match &event.kind {
            EventKind::Status { status: Status::Running, .. } if self.run.is_none() => {
                let span = operation(
                    "invoke_agent",
                    "ironhand",
                    [KeyValue::new("gen_ai.conversation.id", self.conversation.clone())],
                );
                self.run = Some(self.begin(span, None, time));
            }
            EventKind::Status { status, .. } if *status != Status::Running && self.tools.is_empty() => {
                end(self.step.take(), time, false);
                self.run
                    .iter()
                    .for_each(|run| run.span().set_attribute(KeyValue::new("ironhand.status", word(status))));
                end(self.run.take(), time, *status == Status::Error);
            }
            EventKind::Reply(reply) => self.begin_step(reply, time),
            EventKind::ActionProposed(action) => {
                _ = self.proposed.insert(event.id, (action.tool.clone(), action.parent))
            }
            EventKind::ActionStarted { action } => {
                let (tool, cell) = self.proposed.remove(action).unwrap_or_default();
                let parent =
                    cell.and_then(|cell| self.tools.get(&cell)).or(self.step.as_ref()).or(self.run.as_ref());
                let span =
                    operation("execute_tool", &tool, [KeyValue::new("gen_ai.tool.name", tool.clone())]);
                self.tools.insert(*action, self.begin(span, parent, time));
            }
            EventKind::ActionResult(result) => {
                self.proposed.remove(&result.action);
                end(self.tools.remove(&result.action), time, result.outcome != Outcome::Done);
            }
            // These can happen while the model is being asked.
            EventKind::Checkpoint(_)
            | EventKind::Retry { .. }
            | EventKind::UserMessage { .. }
            | EventKind::Renamed { .. } => return,
            _ => {}
        }
        self.ready = time;
    }

    fn begin_step(&mut self, reply: &Reply, time: SystemTime) {
        end(self.step.take(), self.ready, false);
        let span = SpanBuilder::from_name("step")
            .with_attributes([KeyValue::new("ironhand.step", reply.step.cast_signed())]);
        let (step, usage) =
            (self.begin(span, self.run.as_ref(), self.ready), reply.usage.unwrap_or_default());
        let facts = [
            KeyValue::new("gen_ai.request.model", reply.model().to_owned()),
            KeyValue::new("gen_ai.usage.input_tokens", usage.input.cast_signed()),
            KeyValue::new("gen_ai.usage.output_tokens", usage.output.cast_signed()),
        ];
        let call = operation("chat", reply.model(), facts).with_kind(SpanKind::Client);
        end(Some(self.begin(call, Some(&step), self.ready)), time, false);
        self.step = Some(step);
    }

    fn begin(&self, span: SpanBuilder, parent: Option<&Context>, time: SystemTime) -> Context {
        let parent = parent.cloned().unwrap_or_default();
        parent.with_span(span.with_start_time(time).start_with_context(&self.tracer, &parent))
    }
}

/// A span as OpenTelemetry's conventions for generative AI name it.
fn operation(name: &'static str, subject: &str, facts: impl IntoIterator<Item = KeyValue>) -> SpanBuilder {
    let facts = facts.into_iter().chain([KeyValue::new("gen_ai.operation.name", name)]);
    SpanBuilder::from_name(format!("{name} {subject}")).with_attributes(facts)
}

fn end(context: Option<Context>, time: SystemTime, has_failed: bool) {
    let Some(context) = context else { return };
    if has_failed {
        context.span().set_status(trace::Status::error(""));
    }
    context.span().end_with_timestamp(time);
}
