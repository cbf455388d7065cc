//! Approvals in `ironhand run`: by flag, or by a line typed at the terminal.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::time::{Duration, Instant};

use ironhand_sdk::events::{Approval, Decision, Event, EventId, EventKind};
use ironhand_sdk::{Conversation, Subscription, Update};
use tokio::sync::mpsc;

use crate::args::Run;
use crate::failure::Failure;
use crate::progress::Progress;
use crate::screen::{STRONG, Screen};

/// A line that comes sooner than this was typed before the question could be read.
const READING_TIME: Duration = Duration::from_millis(200);

pub(crate) fn can_ask(args: &Run) -> bool {
    !args.json && args.task.as_deref() != Some("-") && io::stdin().is_terminal() && io::stderr().is_terminal()
}

pub(crate) async fn decide_by_flag(conversation: &Conversation, args: &Run) -> Result<(), Failure> {
    let decision = match &args.reject {
        Some(reason) => Decision::Reject { reason: reason.clone() },
        None if args.approve => Decision::Approve,
        None => return Ok(()),
    };
    let pending = conversation.pending_approvals();
    if pending.is_empty() {
        return Err(Failure::usage("nothing in this conversation is waiting for approval"));
    }
    for (request, _) in pending {
        conversation.decide(request, decision.clone()).await?;
    }
    Ok(())
}

/// Shows a question that was recorded earlier.
pub(crate) fn show(progress: &mut Progress, (id, approval): (EventId, Approval)) {
    let event = Event::new(id, None, jiff::Timestamp::now(), EventKind::ApprovalRequested(approval));
    progress.update(&Update::Event(Arc::new(event)), false);
}

/// Prints the progress, and puts each question in turn, beginning with those from an `earlier` run.
pub(crate) async fn follow_and_ask(
    conversation: &Conversation,
    earlier: Vec<(EventId, Approval)>,
    mut updates: Subscription,
    progress: &mut Progress,
) -> Result<(), Failure> {
    let (mut waiting, mut keyboard, mut asked) = (earlier, None, None::<(EventId, bool, Instant)>);
    // A question stays the current one until its answer has been shown.
    let mut is_answered = false;
    loop {
        if asked.is_none() && !waiting.is_empty() {
            let (id, approval) = waiting.remove(0);
            let can_remember = !approval.remember.is_empty();
            show(progress, (id, approval));
            prompt(can_remember);
            (asked, is_answered) = (Some((id, can_remember, Instant::now())), false);
        }
        let typed = async { keyboard.get_or_insert_with(read_lines).recv().await };
        tokio::select! {
            update = updates.next() => {
                let Some(update) = update? else { return Ok(()) };
                match &update {
                    Update::Event(event) => match &event.kind {
                        EventKind::ApprovalRequested(approval) => {
                            waiting.push((event.id, approval.clone()));
                            continue;
                        }
                        EventKind::ApprovalDecided { request, .. } => {
                            waiting.retain(|(id, _)| id != request);
                            asked.take_if(|(id, ..)| id == request);
                        }
                        _ => {}
                    },
                    _ if asked.is_some() => continue,
                    _ => {}
                }
                progress.update(&update, false);
                let was_shown = matches!(&update, Update::Event(event) if matches!(event.kind, EventKind::ActionResult(_)));
                if let Some((_, can_remember, _)) = asked.filter(|_| was_shown && !is_answered) {
                    prompt(can_remember);
                }
            }
            line = typed, if asked.is_some() && !is_answered => {
                let Some((request, can_remember, since)) = asked else { continue };
                let Some(line) = line else {
                    conversation.interrupt();
                    is_answered = true;
                    continue;
                };
                match decision(&line, can_remember).filter(|_| since.elapsed() > READING_TIME) {
                    Some(decision) => match conversation.decide(request, decision).await {
                        Ok(()) => is_answered = true,
                        Err(error) => _ = Failure::from(error).report(),
                    },
                    None => prompt(can_remember),
                }
            }
        }
    }
}

fn prompt(can_remember: bool) {
    let always = if can_remember { " a for always," } else { "" };
    Screen::stderr()
        .write(STRONG, &format!("Allow it? y for yes,{always} n for no, or say what to do instead: "));
}

fn decision(line: &str, can_remember: bool) -> Option<Decision> {
    match line.trim().to_lowercase().as_str() {
        "" => None,
        "y" | "yes" => Some(Decision::Approve),
        "a" | "always" => can_remember.then_some(Decision::ApproveAlways),
        "n" | "no" => Some(Decision::Reject { reason: None }),
        _ => Some(Decision::Reject { reason: Some(line.trim().into()) }),
    }
}

/// Started at the first question, because reading the terminal would stop a run that is in the background.
fn read_lines() -> mpsc::UnboundedReceiver<String> {
    let (sender, lines) = mpsc::unbounded_channel();
    std::thread::spawn(move || {
        io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
    });
    lines
}
