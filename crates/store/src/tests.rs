use std::fs;
use std::ops::RangeInclusive;

use super::*;

async fn open(folder: &Path) -> Store {
    Store::open(folder.into(), Durability::Crash).await.unwrap()
}

fn records(ids: RangeInclusive<u64>) -> Vec<Record> {
    ids.map(|id| Record { id, bytes: format!("record {id:04} {}", "x".repeat(500)).into() }).collect()
}

fn batch(ids: RangeInclusive<u64>) -> Batch {
    Batch { records: records(ids), ..Batch::default() }
}

#[tokio::test]
async fn records_and_blobs_come_back_after_reopening() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path()).await;
    let lease = store.lease("a").await.unwrap();
    store.append(&lease, batch(1..=3)).await.unwrap();
    store.append(&lease, Batch { blobs: vec![("b".into(), vec![0, 255])], ..batch(4..=5) }).await.unwrap();
    drop(store);

    let store = open(folder.path()).await;
    assert_eq!(store.read("a", 1, 3).await.unwrap(), records(2..=4));
    assert_eq!(store.blob("a", "b").await.unwrap(), Some(vec![0, 255]));
    assert_eq!(store.blob("other", "b").await.unwrap(), None);
}

#[tokio::test]
async fn the_log_only_grows_and_only_at_its_end() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path()).await;
    let lease = store.lease("a").await.unwrap();
    store.append(&lease, batch(1..=2)).await.unwrap();
    for ids in [1..=3, 2..=3, 4..=4] {
        store.append(&lease, batch(ids)).await.unwrap_err();
    }
    let outsider = Connection::open(folder.path().join(schema::FILE)).unwrap();
    for change in ["UPDATE events SET record = ''", "DELETE FROM events"] {
        assert!(outsider.execute(change, []).unwrap_err().to_string().contains("append-only"));
    }
    assert_eq!(store.read("a", 0, 99).await.unwrap(), records(1..=2));
}

#[tokio::test]
async fn a_conversation_has_one_writer_at_a_time() {
    let folder = tempfile::tempdir().unwrap();
    let (first, second) = tokio::join!(open(folder.path()), open(folder.path()));
    let lease = first.lease("a").await.unwrap();
    let refusal = second.lease("a").await.unwrap_err().to_string();
    assert!(refusal.contains(&format!("in use by process {}", std::process::id())), "{refusal}");
    assert!(second.is_leased("a") && !second.is_leased("b"));
    drop(lease);
    second.lease("a").await.unwrap();
    second.lease("../a").await.unwrap_err();
}

#[tokio::test]
async fn lists_filter_and_put_the_latest_first() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path()).await;
    for (id, directory, updated_ms) in [("ab", "/x", 2), ("ac", "/y", 3), ("b", "/x", 1)] {
        let summary =
            SummaryChange { directory: Some(directory.into()), updated_ms, ..SummaryChange::default() };
        store.append(&store.lease(id).await.unwrap(), Batch { summary, ..batch(1..=1) }).await.unwrap();
    }
    let ids = async |filter| {
        store.list(filter).await.unwrap().into_iter().map(|found| found.id).collect::<Vec<_>>()
    };
    assert_eq!(ids(Filter::default()).await, ["ac", "ab", "b"]);
    assert_eq!(ids(Filter { id_prefix: "a".into(), ..Filter::default() }).await, ["ac", "ab"]);
    assert_eq!(ids(Filter { id_prefix: "%".into(), ..Filter::default() }).await, [""; 0]);
    assert_eq!(
        ids(Filter { directory: Some("/x".into()), limit: Some(1), ..Filter::default() }).await,
        ["ab"]
    );
}

#[tokio::test]
async fn deleting_erases_the_content_and_frees_its_space() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path()).await;
    let lease = store.lease("a").await.unwrap();
    store.append(&lease, batch(1..=2000)).await.unwrap();
    store.delete(lease).await.unwrap();
    let left =
        [schema::FILE, "ironhand.db-wal"].map(|name| fs::read(folder.path().join(name)).unwrap()).concat();
    assert!(left.len() < 100_000 && !String::from_utf8_lossy(&left).contains("xxxx"), "{} bytes", left.len());
}

#[tokio::test]
async fn a_commit_torn_by_a_power_cut_is_dropped_whole() {
    let (folder, copy) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let store = open(folder.path()).await;
    let lease = store.lease("a").await.unwrap();
    store.append(&lease, batch(1..=2)).await.unwrap();
    store.append(&lease, batch(3..=40)).await.unwrap();
    let mut journal = fs::read(folder.path().join("ironhand.db-wal")).unwrap();
    let torn = journal.len() - 6000;
    journal[torn..].fill(0);
    fs::write(copy.path().join("ironhand.db-wal"), journal).unwrap();
    fs::copy(folder.path().join(schema::FILE), copy.path().join(schema::FILE)).unwrap();

    let store = open(copy.path()).await;
    store.append(&store.lease("a").await.unwrap(), batch(3..=3)).await.unwrap();
    assert_eq!(store.read("a", 0, 99).await.unwrap(), records(1..=3));
}

#[tokio::test]
async fn a_zeroed_page_costs_only_its_own_records() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path()).await;
    store.append(&store.lease("a").await.unwrap(), batch(1..=100)).await.unwrap();
    drop(store);
    let path = folder.path().join(schema::FILE);
    let mut file = fs::read(&path).unwrap();
    let page =
        file.chunks_mut(4096).find(|page| String::from_utf8_lossy(page).contains("record 0050")).unwrap();
    let mut intact = records(1..=101);
    intact.retain(|record| !String::from_utf8_lossy(page).contains(&format!("record {:04}", record.id)));
    page.fill(0);
    fs::write(&path, file).unwrap();

    let store = open(folder.path()).await;
    store.append(&store.lease("a").await.unwrap(), batch(101..=101)).await.unwrap();
    assert!(intact.len() > 90 && store.read("a", 0, 999).await.unwrap() == intact);
}

#[test]
fn migrations_run_once_in_order_and_all_or_none() {
    let (mut connection, path) = (Connection::open_in_memory().unwrap(), Path::new("db"));
    let (create, add) = ("CREATE TABLE t (n); INSERT INTO t VALUES (1)", "UPDATE t SET n = n + 1");
    schema::migrate(&mut connection, path, &[create]).unwrap();
    schema::migrate(&mut connection, path, &[create, add, "not sql"]).unwrap_err();
    for _ in 0..2 {
        schema::migrate(&mut connection, path, &[create, add]).unwrap();
    }
    assert_eq!(connection.query_row("SELECT n FROM t", [], |row| row.get::<_, i64>(0)).unwrap(), 2);
    let older_build = schema::migrate(&mut connection, path, &[create]).unwrap_err();
    assert!(older_build.to_string().contains("newer Ironhand"));
}
