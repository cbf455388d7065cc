//! One suite for every kind of store.

use std::ops::RangeInclusive;
use std::time::Duration;

use ironhand_testkit::rigs::{Minio, PostgresServer};
use tempfile::TempDir;

use super::*;

pub(crate) enum Rig {
    Sqlite(TempDir),
    Postgres(PostgresServer, Option<Minio>),
}

impl Rig {
    pub(crate) async fn open(&self) -> Store {
        match self {
            Self::Sqlite(folder) => Store::open(folder.path().into(), Durability::Crash).await,
            Self::Postgres(server, minio) => {
                let bucket = minio.as_ref().map(|it| BucketAccess {
                    url: it.url.clone(),
                    region: "us-east-1".into(),
                    key_id: it.key_id.clone(),
                    secret: it.secret.clone(),
                });
                Store::connect(Database { bucket, ..database(&server.url) }).await
            }
        }
        .unwrap()
    }
}

pub(crate) fn database(url: &str) -> Database {
    let (holder, lease_time) = (format!("process {}", std::process::id()), Duration::from_secs(15));
    Database { url: url.into(), password: None, connections: 4, lease_time, holder, bucket: None }
}

pub(crate) fn records(ids: RangeInclusive<u64>) -> Vec<Record> {
    ids.map(|id| Record { id, bytes: format!("record {id:04} {}", "x".repeat(500)).into() }).collect()
}

pub(crate) fn batch(ids: RangeInclusive<u64>) -> Batch {
    Batch { records: records(ids), ..Batch::default() }
}

/// Enough for a bucket, even when packed.
pub(crate) fn large() -> Vec<u8> {
    (0..50_000u32).flat_map(|n| n.wrapping_mul(2_654_435_761).to_le_bytes()).collect()
}

/// An object's bytes are the first byte of each of its children, which are leaves.
pub(crate) fn children(bytes: &[u8]) -> Vec<(Id, bool)> {
    bytes.iter().map(|byte| ([*byte; 32], false)).collect()
}

macro_rules! on_every_store {
    ($($test:ident),* $(,)?) => {
        $(mod $test {
            use super::*;

            #[tokio::test]
            async fn sqlite() {
                $test(&Rig::Sqlite(tempfile::tempdir().unwrap())).await
            }

            #[tokio::test]
            #[ignore = "needs PostgreSQL"]
            async fn postgres() {
                $test(&Rig::Postgres(PostgresServer::start(), None)).await
            }

            #[tokio::test]
            #[ignore = "needs PostgreSQL and MinIO"]
            async fn postgres_with_a_bucket() {
                $test(&Rig::Postgres(PostgresServer::start(), Some(Minio::start()))).await
            }
        })*
    };
}

on_every_store![
    records_and_blobs_come_back_until_they_are_deleted,
    the_log_only_grows_and_only_at_its_end,
    a_conversation_has_one_writer_at_a_time,
    lists_filter_and_put_the_latest_first,
    a_portion_is_what_lies_below_a_folder_or_is_named,
    a_summary_keeps_what_a_batch_does_not_change,
    notes_change_and_keep_the_order_of_writing,
    objects_last_while_a_root_or_a_hold_needs_them,
];

async fn records_and_blobs_come_back_until_they_are_deleted(rig: &Rig) {
    let store = rig.open().await;
    let (lease, blobs) =
        (store.lease("a").await.unwrap(), vec![("../b".into(), large()), ("c".into(), vec![0, 255])]);
    store.append(&lease, batch(1..=3)).await.unwrap();
    for id in 4..=5 {
        store.append(&lease, Batch { blobs: blobs.clone(), ..batch(id..=id) }).await.unwrap();
    }
    store.set_note("a", "note", Some(vec![1])).await.unwrap();
    drop((lease, store));

    let store = rig.open().await;
    assert_eq!(store.read("a", 1, 3).await.unwrap(), records(2..=4));
    assert_eq!(store.blob_ids("a").await.unwrap(), ["../b", "c"]);
    for (id, bytes) in blobs {
        assert!(store.blob("a", &id).await.unwrap() == Some(bytes));
        assert_eq!(store.blob("other\0", &id).await.unwrap(), None);
    }
    store.delete(store.lease("a").await.unwrap()).await.unwrap();
    assert_eq!(
        (store.read("a", 0, usize::MAX).await.unwrap(), store.blob_ids("a").await.unwrap()),
        (vec![], vec![])
    );
    assert_eq!(
        (store.list(Filter::default()).await.unwrap(), store.note("a", "note").await.unwrap()),
        (vec![], None)
    );
}

async fn the_log_only_grows_and_only_at_its_end(rig: &Rig) {
    let store = rig.open().await;
    let lease = store.lease("a").await.unwrap();
    store.append(&lease, batch(2..=2)).await.unwrap_err();
    store.append(&lease, batch(1..=2)).await.unwrap();
    for ids in [1..=3, 2..=3, 4..=4] {
        store.append(&lease, Batch { blobs: vec![("b".into(), vec![1])], ..batch(ids) }).await.unwrap_err();
    }
    assert_eq!(
        (store.read("a", 0, 99).await.unwrap(), store.blob("a", "b").await.unwrap()),
        (records(1..=2), None)
    );
}

async fn a_conversation_has_one_writer_at_a_time(rig: &Rig) {
    let (first, second) = tokio::join!(rig.open(), rig.open());
    let lease = first.lease("a").await.unwrap();
    let refusal = second.lease("a").await.err().unwrap().to_string();
    assert!(refusal.contains(&format!("in use by process {}", std::process::id())), "{refusal}");
    assert!(matches!(first.lease("a").await, Err(StoreError::InUse { .. })));
    assert_eq!(second.leased(vec!["a".into(), "b".into()]).await.unwrap(), ["a".to_owned()].into());
    drop(lease);
    drop(first.lease("a").await.unwrap());
    assert!(second.lease("a").await.unwrap().fence().holds().await);
    assert!(matches!(second.lease("../a").await, Err(StoreError::NotAnId(_))));
}

async fn lists_filter_and_put_the_latest_first(rig: &Rig) {
    let store = rig.open().await;
    for (id, directory, parent, updated_ms) in
        [("ab", "/x", None, 2), ("ac", "/y", Some("b"), 3), ("b", "/x", None, 1)]
    {
        let (directory, parent) = (Some(directory.into()), parent.map(String::from));
        let summary = SummaryChange { directory, parent, updated_ms, ..SummaryChange::default() };
        store.append(&store.lease(id).await.unwrap(), Batch { summary, ..batch(1..=1) }).await.unwrap();
    }
    let ids = async |filter| {
        store.list(filter).await.unwrap().into_iter().map(|found| found.id).collect::<Vec<_>>()
    };
    assert_eq!(ids(Filter::default()).await, ["ac", "ab", "b"]);
    assert_eq!(ids(Filter { id_prefix: "a".into(), ..Filter::default() }).await, ["ac", "ab"]);
    for id_prefix in ["%", "_", "\0", "A"].map(String::from) {
        assert_eq!(ids(Filter { id_prefix, ..Filter::default() }).await, [""; 0]);
    }
    assert_eq!(
        ids(Filter { directory: Some("/x".into()), limit: Some(1), ..Filter::default() }).await,
        ["ab"]
    );
    assert_eq!(ids(Filter { lineage: Lineage::WithoutParent, ..Filter::default() }).await, ["ab", "b"]);
    assert_eq!(ids(Filter { lineage: Lineage::ChildOf("b".into()), ..Filter::default() }).await, ["ac"]);
}

async fn a_summary_keeps_what_a_batch_does_not_change(rig: &Rig) {
    let store = rig.open().await;
    let (lease, some) = (store.lease("a").await.unwrap(), |text: &str| Some(text.to_owned()));
    let after = async |id, summary| {
        store.append(&lease, Batch { summary, ..batch(id..=id) }).await.unwrap();
        store.list(Filter::default()).await.unwrap().remove(0)
    };
    let none = SummaryChange::default;
    let change = SummaryChange {
        directory: some("/x"),
        copy_of: some("/y"),
        title: some("é"),
        status: some("idle"),
        steps: Some(2),
        cost: Some(Some(0.5)),
        ..none()
    };
    let first = after(1, change).await;
    assert_eq!((&*first.title, &first.copy_of, first.steps, first.cost), ("é", &some("/y"), 2, Some(0.5)));
    assert_eq!(
        after(2, SummaryChange { title: some("later\0"), ..none() }).await,
        Summary { last_event: 2, ..first.clone() }
    );
    assert_eq!(
        after(3, SummaryChange { directory: some("/z"), new_title: some("new"), cost: Some(None), ..none() })
            .await,
        Summary {
            last_event: 3,
            directory: "/z".into(),
            copy_of: None,
            title: "new".into(),
            cost: None,
            ..first
        }
    );
}

async fn a_portion_is_what_lies_below_a_folder_or_is_named(rig: &Rig) {
    let store = rig.open().await;
    for (id, directory, copy_of) in [
        ("own", "/p/a/x", None),
        ("attempt", "/copies/1", Some("/p/a/y")),
        ("namesake", "/p/a-b/x", None),
        ("shared", "/p/a0/x", None),
        ("share", "/q/p/a/x", None),
    ] {
        let summary = SummaryChange {
            directory: Some(directory.into()),
            copy_of: copy_of.map(String::from),
            ..SummaryChange::default()
        };
        store.append(&store.lease(id).await.unwrap(), Batch { summary, ..batch(1..=1) }).await.unwrap();
    }
    let portion = Some(Portion { folder: "/p/a".into(), ids: vec!["shared".into(), "gone".into()] });
    let found = store.list(Filter { portion, ..Filter::default() }).await.unwrap();
    assert_eq!(found.iter().map(|it| &*it.id).collect::<Vec<_>>(), ["shared", "attempt", "own"]);
}

async fn notes_change_and_keep_the_order_of_writing(rig: &Rig) {
    let store = rig.open().await;
    for (id, bytes) in [("a", Some(1)), ("b", Some(2)), ("c", Some(3)), ("a", Some(4)), ("c", None)] {
        store.set_note(id, "run", bytes.map(|byte| vec![byte])).await.unwrap();
    }
    assert_eq!(store.notes("run").await.unwrap(), [("b".into(), vec![2]), ("a".into(), vec![4])]);
    assert_eq!(
        (store.note("a", "run").await.unwrap(), store.note("a", "other").await.unwrap()),
        (Some(vec![4]), None)
    );
    for name in ["b", "é", "B", "a"] {
        store.set_note("a shelf", name, Some(Vec::new())).await.unwrap();
    }
    for (before, limit, expected) in
        [(None, usize::MAX, "ébaB"), (None, 1, "é"), (Some("b"), 9, "aB"), (Some("\0"), 0, "")]
    {
        let found = store.notes_of("a shelf", before, limit).await.unwrap();
        assert_eq!(found.into_iter().map(|(name, _)| name).collect::<String>(), expected);
    }
}

async fn objects_last_while_a_root_or_a_hold_needs_them(rig: &Rig) {
    let (store, other) = (rig.open().await, rig.open().await);
    let (objects, id) = (store.objects(), |byte: u8| [byte; 32]);
    let hold = objects.hold().await.unwrap();
    let all =
        vec![(id(1), vec![3, 4]), (id(3), large()), (id(4), large()), (id(4), large()), (id(5), vec![])];
    objects.put(&hold, all).await.unwrap();
    objects.pin(&hold, "a", vec![id(1)]).await.unwrap();
    objects.save_index("/x", "a", id(1), vec![9]).await.unwrap();
    assert_eq!(objects.index(&hold, "/x").await.unwrap(), Some((id(1), vec![9])));

    // This root is not stored until the sweep has begun.
    objects.pin(&hold, "c", vec![id(2)]).await.unwrap();
    let pin_late = async {
        tokio::time::sleep(Duration::from_millis(300)).await;
        objects.put(&hold, vec![(id(2), vec![4]), (id(7), vec![5])]).await?;
        objects.pin(&hold, "b", vec![id(7)]).await.map(|()| drop(hold))
    };
    tokio::try_join!(other.objects().release("a", children), pin_late).unwrap();
    assert_eq!(objects.missing((1..=6).map(id).collect()).await.unwrap(), [id(1), id(3), id(6)].into());
    assert!(
        objects.get(id(4)).await.unwrap() == Some(large()) && objects.get(id(3)).await.unwrap().is_none()
    );
    assert_eq!(objects.index(&objects.hold().await.unwrap(), "/x").await.unwrap(), None);
}
