//! Any history, condensed or interrupted anywhere, gives a request that every provider accepts.

use std::collections::{BTreeMap, HashMap};

use ironhand_agent::condense::{self, Cause, Condenser, CondenserSettings, Outline, Plan};
use ironhand_agent::{Next, Prompts, Surroundings};
use ironhand_events::{ActionResult, BlobId, Content, Event, EventKind, Outcome, Reply, State, ToolSpec};
use ironhand_llm::{Images, Model};
use ironhand_testkit::{Answer, FORMATS, Provider};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::json;

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x06\0\0\0\x1f\x15\xc4\x89\
    \0\0\0\nIDATx\x9cc\0\x01\0\0\x05\0\x01\r\n-\xb4\0\0\0\0IEND\xaeB`\x82";
const SHAPES: usize = 8;

#[derive(Debug, Clone)]
enum Move {
    Say(String),
    /// Only the first `finished` calls get a result of their own. `recovers` says whether the rest are closed.
    Step {
        shape: usize,
        finished: usize,
        recovers: bool,
        output_bytes: usize,
        has_image: bool,
    },
    Switch {
        format: usize,
        text_actions: bool,
    },
    Clear {
        back: u64,
        keep_bytes: usize,
    },
    Summarise {
        after_step: u64,
        back: u64,
    },
    Overflow {
        room: u64,
    },
    DropReasoning,
    ReplaceImage,
}

fn moves() -> impl Strategy<Value = Vec<Move>> {
    let step = (0..SHAPES, 0..4usize, any::<bool>(), 0..3_000usize, any::<bool>());
    let one = prop_oneof![
        2 => "[a-zé][a-z \n]{0,8}".prop_map(Move::Say),
        10 => step.prop_map(|(shape, finished, recovers, output_bytes, has_image)| {
            Move::Step { shape, finished, recovers, output_bytes, has_image }
        }),
        2 => (0..FORMATS.len(), prop::bool::weighted(0.2)).prop_map(|(format, text_actions)| Move::Switch { format, text_actions }),
        1 => (0..4u64, 0..300usize).prop_map(|(back, keep_bytes)| Move::Clear { back, keep_bytes }),
        2 => (0..6u64, 0..4u64).prop_map(|(after_step, back)| Move::Summarise { after_step, back }),
        1 => (300..4_000u64).prop_map(|room| Move::Overflow { room }),
        1 => prop_oneof![Just(Move::DropReasoning), Just(Move::ReplaceImage)],
    ];
    prop::collection::vec(one, 1..16)
}

fn shape(number: usize) -> Answer {
    let call = || Answer::shell("true");
    match number {
        0 => call(),
        1 => call().thinking("hm"),
        2 => Answer::say("Two at once.").and(call().id("same")).and(call().id("same")).thinking("hm"),
        3 => call().and(Answer::call("no such tool", json!({}))).and(call()),
        4 => call().and(Answer::shell("echo and so on")).cut_short(),
        5 => Answer::empty().thinking("hm"),
        6 => Answer::empty(),
        _ => Answer::say("Done.").thinking("hm"),
    }
}

/// A model, with replies that its own adapter decoded, so that they carry the provider's real data.
struct Speaker {
    model: Model,
    replies: Vec<Reply>,
}

async fn speaker(format: usize, prompts: &Prompts) -> Speaker {
    let provider = Provider::start((0..SHAPES).map(shape));
    let environment: HashMap<_, _> = FORMATS[format].environment(&provider).into_iter().collect();
    let settings = serde_json::from_value(FORMATS[format].settings(&provider)).unwrap();
    let model = Model::resolve(&settings, &|name| environment.get(name).cloned()).unwrap();
    let request = ironhand_agent::request(&History::new(prompts).state);
    let body = ironhand_llm::encode(model.spec(), &request, &Images::new()).unwrap();
    let mut replies = Vec::new();
    for _ in 0..SHAPES {
        replies.push(model.call(body.clone(), &|_| {}).await.unwrap());
    }
    Speaker { model, replies }
}

struct History<'a> {
    prompts: &'a Prompts,
    state: State,
    speaker: usize,
}

impl<'a> History<'a> {
    fn new(prompts: &'a Prompts) -> Self {
        let mut history = Self { prompts, state: State::default(), speaker: 0 };
        history.push(EventKind::Setup(prompts.setup().clone()));
        history.say("the task");
        history
    }

    fn push(&mut self, kind: EventKind) -> u64 {
        let id = self.state.head.unwrap_or(0) + 1;
        self.state.apply(&Event::new(id, self.state.head, jiff::Timestamp::UNIX_EPOCH, kind));
        id
    }

    fn say(&mut self, text: &str) {
        let message = self.push(EventKind::UserMessage { content: vec![Content::text(text)], key: None });
        self.push(EventKind::MessageDelivered { message, context: Vec::new() });
    }

    fn make(&mut self, next: Move, speakers: &[Speaker]) {
        let last = self.state.totals.last_step;
        match next {
            Move::Say(text) => self.say(&text),
            Move::Step { shape, finished, recovers, output_bytes, has_image } => {
                let image = has_image
                    .then(|| Content::Image { media_type: "image/png".into(), blob: BlobId::of(PNG) });
                let content =
                    [Content::text("é".repeat(output_bytes / 2))].into_iter().chain(image).collect();
                self.step(&speakers[self.speaker], shape, finished, recovers, content);
            }
            Move::Switch { format, text_actions } => {
                let mut model = speakers[format].model.spec().clone();
                (self.speaker, model.text_actions) = (format, text_actions);
                self.push(EventKind::ModelSelected { model });
            }
            Move::Clear { back, keep_bytes } => {
                self.condense(Plan::Clear { through_step: last.saturating_sub(back), keep_bytes })
            }
            Move::Summarise { after_step, back } => {
                self.condense(Plan::Summarise { after_step, through_step: last.saturating_sub(back) });
            }
            Move::Overflow { room } => {
                let plan =
                    CondenserSettings::default().plan(&Outline::of(&self.state, Some(room), Cause::Overflow));
                plan.into_iter().for_each(|plan| self.condense(plan));
            }
            Move::DropReasoning => _ = self.push(EventKind::ReasoningDropped),
            Move::ReplaceImage => {
                _ = self.push(EventKind::ImageReplaced { image: BlobId::of(PNG), text: "gone".into() })
            }
        }
    }

    fn step(
        &mut self,
        speaker: &Speaker,
        shape: usize,
        finished: usize,
        recovers: bool,
        content: Vec<Content>,
    ) {
        let mut reply = speaker.replies[shape].clone();
        (reply.step, reply.author) = (self.state.totals.last_step + 1, speaker.model.spec().author());
        let actions = ironhand_agent::actions(&reply, &self.prompts.setup().tools);
        self.push(EventKind::Reply(reply));
        let ids: Vec<_> =
            actions.into_iter().map(|action| self.push(EventKind::ActionProposed(action))).collect();
        for &id in ids.iter().take(finished) {
            self.push(EventKind::ActionResult(ActionResult::new(id, Outcome::Done, content.clone())));
        }
        for result in ironhand_agent::recover(&self.state, true).into_iter().filter(|_| recovers) {
            self.push(EventKind::ActionResult(result));
        }
    }

    fn condense(&mut self, plan: Plan) {
        let change = match plan {
            Plan::Clear { through_step, keep_bytes } => {
                condense::clearing(self.prompts, through_step, keep_bytes)
            }
            Plan::Summarise { after_step, through_step } => {
                condense::summary(&self.state, self.prompts, (after_step, through_step), "notes", None)
            }
            _ => unreachable!(),
        };
        self.push(EventKind::Condensed(change.unwrap()));
    }

    /// Does what the loop would, until the model is to be asked.
    fn prepare(&mut self) {
        match ironhand_agent::next(&self.state, self.prompts, &Default::default()).unwrap() {
            Next::Ask => {}
            Next::Nudge(text) => _ = self.push(EventKind::Nudge { text }),
            _ => self.say("go on"),
        }
    }
}

#[tokio::test]
async fn any_history_is_valid_for_every_provider() {
    let parameters = json!({"type": "object", "properties": {"command": {"type": "string"}}});
    let terminal = ToolSpec { name: "terminal".into(), description: "Runs a command.".into(), parameters };
    let prompts = Prompts::new(BTreeMap::new(), &Surroundings::default(), vec![terminal]).unwrap();
    let mut speakers = Vec::new();
    for format in 0..FORMATS.len() {
        speakers.push(speaker(format, &prompts).await);
    }
    let images = Images::from([(BlobId::of(PNG), PNG.into())]);

    let config =
        Config { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&(0..FORMATS.len(), moves()), |(format, moves)| {
        let mut history = History::new(&prompts);
        for next in [Move::Switch { format, text_actions: false }].into_iter().chain(moves) {
            history.make(next, &speakers);
            history.prepare();
            let request = ironhand_agent::request(&history.state);
            for (format, speaker) in FORMATS.iter().zip(&speakers) {
                let body = ironhand_llm::encode(speaker.model.spec(), &request, &images).unwrap();
                let text = String::from_utf8_lossy(&body);
                prop_assert_eq!(
                    ironhand_testkit::check(format.name, &body),
                    Ok(()),
                    "{}: {}",
                    format.name,
                    text
                );
                prop_assert!(text.contains("the task"));
            }
        }
        Ok(())
    });
    outcome.unwrap();
}
