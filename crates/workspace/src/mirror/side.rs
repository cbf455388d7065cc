//! Learns what one side has, and carries files from one to the other in batches.

use ironhand_executor::protocol::mirror::{
    Change, Collect, Deliver, Differences, Entry, Forced, Identity, Manifest, Piece, Survey,
};
use ironhand_executor::protocol::tree::{Kind, pack, unpack};
use ironhand_executor::protocol::{Failure, Peer};

use super::plan::Move;

const BATCH_BYTES: u64 = 4 << 20;
const MOST_IN_A_BATCH: usize = 1_000;

#[derive(Default)]
pub(super) struct Side {
    pub manifest: Manifest,
    pub identity: Identity,
    last_survey: Option<u64>,
}

/// One request's worth of a move.
struct Part<'a> {
    of: &'a Move,
    change: Change,
    piece: Option<Piece>,
    is_last: bool,
}

impl Side {
    pub(super) async fn survey(&mut self, peer: &Peer, forced: &Forced) -> Result<(), Failure> {
        let forced = postcard::to_stdvec(forced).map_err(Failure::other)?;
        let (surveyed, bytes) = peer.call(&Survey { since: self.last_survey }, &forced).await?;
        let differences: Differences = postcard::from_bytes(&bytes).map_err(Failure::other)?;
        if surveyed.is_whole {
            self.manifest.clear();
        }
        for (name, entry) in differences {
            match entry {
                Some(entry) => self.manifest.insert(name, entry),
                None => self.manifest.remove(&name),
            };
        }
        (self.last_survey, self.identity) = (Some(surveyed.number), surveyed.identity);
        Ok(())
    }
}

/// Adds each move to `outcomes` once it is made or has failed, so that those stand if the connection then drops.
pub(super) async fn transfer<'a>(
    from: &Peer,
    to: &Peer,
    moves: &'a [Move],
    outcomes: &mut Vec<(&'a Move, Option<Failure>)>,
) -> Result<(), Failure> {
    let (mut batch, mut bytes) = (Vec::new(), 0);
    for next in moves {
        let (mut offset, known) = (0, outcomes.len());
        loop {
            let length = parts(next, offset, &mut batch);
            (bytes, offset) = (bytes + length, offset + length);
            let is_last = batch.last().is_some_and(|part: &Part<'_>| part.is_last);
            if bytes >= BATCH_BYTES || batch.len() >= MOST_IN_A_BATCH {
                send(from, to, std::mem::take(&mut batch), outcomes).await?;
                bytes = 0;
            }
            if is_last || outcomes[known..].iter().any(|(failed, _)| std::ptr::eq(*failed, next)) {
                break;
            }
        }
    }
    send(from, to, batch, outcomes).await
}

/// Adds what `of` needs at `offset`, and returns how many bytes that carries.
fn parts<'a>(of: &'a Move, offset: u64, batch: &mut Vec<Part<'a>>) -> u64 {
    let is_folder = |entry: &Entry| entry.kind == Kind::Folder;
    let expected = of.replaces.filter(|it| !is_folder(it)).map(|it| it.id);
    let clearing = expected.map_or(Change::RemoveFolder, |expected| Change::Remove { expected });
    let plain = |change, is_last| Part { of, change, piece: None, is_last };
    let Some(entry) = of.entry else {
        batch.push(plain(clearing, true));
        return 0;
    };
    if offset == 0 && of.replaces.is_some_and(|it| is_folder(&it) != is_folder(&entry)) {
        batch.push(plain(clearing, false));
    }
    if is_folder(&entry) {
        batch.push(plain(Change::MakeFolder, true));
        return 0;
    }
    let length = (entry.size - offset).min(BATCH_BYTES);
    let piece = Some(Piece { name: of.source.clone(), offset, length });
    batch.push(Part {
        of,
        change: Change::Write { expected, entry, offset },
        piece,
        is_last: offset + length == entry.size,
    });
    length
}

async fn send<'a>(
    from: &Peer,
    to: &Peer,
    batch: Vec<Part<'a>>,
    outcomes: &mut Vec<(&'a Move, Option<Failure>)>,
) -> Result<(), Failure> {
    if batch.is_empty() {
        return Ok(());
    }
    let pieces = batch.iter().filter_map(|part| part.piece.clone()).collect();
    let (failures, collected) = from.call(&Collect { pieces }, &[]).await?;
    let mut objects = failures.into_iter().zip(unpack(&collected));
    let (mut deliver, mut payload, mut sent) =
        (Deliver::default(), Vec::with_capacity(collected.len()), Vec::new());
    let mut unread = Vec::new();
    for part in batch {
        match part.piece.as_ref().map(|_| objects.next()) {
            Some(Some((Some(failure), _))) => unread.push((part.of, Some(failure))),
            Some(None) => return Err(Failure::other("the executor sent too few files")),
            read => {
                read.flatten().inspect(|(_, bytes)| pack(&mut payload, bytes));
                deliver.changes.push((part.of.name.clone(), part.change));
                sent.push(part);
            }
        }
    }
    let (failures, _) = to.call(&deliver, &payload).await?;
    let ended = sent.into_iter().zip(failures).filter(|(part, failure)| part.is_last || failure.is_some());
    outcomes.extend(ended.map(|(part, failure)| (part.of, failure)).chain(unread));
    Ok(())
}
