//! What Prometheus can read.

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use ironhand_sdk::events::{Event, EventKind, Status, Usage};
use ironhand_sdk::wire::Activity;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

use super::word;
use crate::hub::Hub;

/// Its labels' values come from short lists of the server's own, and never from a client.
type Counters<const N: usize> = Family<[(&'static str, String); N], Counter>;

pub(crate) struct Metrics {
    registry: Registry,
    pub sockets: Gauge,
    awake: Gauge,
    running: Gauge,
    queued: Gauge,
    steps: Counter,
    runs: Counters<1>,
    actions: Counters<1>,
    retries: Counter,
    tokens: Counters<1>,
    dollars: Counter<f64, AtomicU64>,
    requests: Counters<3>,
    request_seconds: Histogram,
    deliveries: Counters<1>,
}

impl Default for Metrics {
    fn default() -> Self {
        fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
            let metric = M::default();
            registry.register(name, help, metric.clone());
            metric
        }

        let mut registry = Registry::with_prefix("ironhand");
        let request_seconds = Histogram::new(exponential_buckets(0.001, 4.0, 8));
        registry.register("request_seconds", "How long requests took to answer", request_seconds.clone());
        Self {
            sockets: add(&mut registry, "sockets", "Open WebSockets"),
            awake: add(&mut registry, "conversations_awake", "Conversations that have a sandbox"),
            running: add(&mut registry, "runs_running", "Runs that are under way"),
            queued: add(&mut registry, "runs_queued", "Runs that wait for their turn"),
            steps: add(&mut registry, "steps", "Replies from the agent's model"),
            runs: add(&mut registry, "runs_stopped", "Runs that stopped, by status"),
            actions: add(&mut registry, "actions", "Tool calls, by outcome"),
            retries: add(&mut registry, "model_retries", "Calls to a model that were tried again"),
            tokens: add(&mut registry, "tokens", "Tokens, by kind, without those of delegates"),
            dollars: add(&mut registry, "cost_dollars", "What those cost, as far as prices are known"),
            requests: add(&mut registry, "requests", "HTTP requests"),
            deliveries: add(&mut registry, "webhook_deliveries", "Attempts to deliver a batch of events"),
            request_seconds,
            registry,
        }
    }
}

impl Metrics {
    pub(super) fn count(&self, event: &Event) {
        match &event.kind {
            EventKind::Reply(reply) => {
                self.steps.inc();
                self.count_call(reply.usage, reply.cost);
            }
            EventKind::SideCall(call) => self.count_call(call.usage, call.cost),
            EventKind::Retry { .. } => _ = self.retries.inc(),
            EventKind::ActionResult(result) => {
                _ = self.actions.get_or_create(&[("outcome", word(result.outcome))]).inc()
            }
            EventKind::Status { status, .. } if *status != Status::Running => {
                self.runs.get_or_create(&[("status", word(status))]).inc();
            }
            _ => {}
        }
    }

    pub(crate) fn count_request(&self, method: &str, route: &str, status: u16, time: Duration) {
        let labels = [("method", method.into()), ("route", route.into()), ("status", status.to_string())];
        self.requests.get_or_create(&labels).inc();
        self.request_seconds.observe(time.as_secs_f64());
    }

    pub(crate) fn count_delivery(&self, has_arrived: bool) {
        self.deliveries
            .get_or_create(&[("outcome", if has_arrived { "done" } else { "failed" }.into())])
            .inc();
    }

    /// In the OpenMetrics format.
    pub(crate) fn text(&self, hub: &Hub) -> String {
        let hosted = hub.all_hosted();
        let doing = |activity| hosted.iter().filter(|it| it.activity() == activity).count() as i64;
        self.awake.set(hosted.iter().filter(|it| it.is_awake()).count() as i64);
        self.running.set(doing(Activity::Running));
        self.queued.set(doing(Activity::Queued));
        let mut text = String::new();
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }

    fn count_call(&self, usage: Option<Usage>, cost: Option<f64>) {
        let Usage { input, cache_read, output, .. } = usage.unwrap_or_default();
        for (kind, count) in [("input", input), ("cache_read", cache_read), ("output", output)] {
            self.tokens.get_or_create(&[("kind", kind.into())]).inc_by(count);
        }
        self.dollars.inc_by(cost.unwrap_or_default());
    }
}
