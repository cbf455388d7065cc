use std::fs;

use super::*;
use crate::Store;
use crate::tests::{batch, records};

async fn open(folder: &Path) -> Store {
    Store::open(folder.into(), Durability::Crash).await.unwrap()
}

#[tokio::test]
async fn not_even_sql_changes_the_log() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path()).await;
    store.append(&store.lease("a").await.unwrap(), batch(1..=2)).await.unwrap();
    let outsider = Connection::open(folder.path().join(schema::FILE)).unwrap();
    for change in ["UPDATE events SET record = ''", "DELETE FROM events"] {
        assert!(outsider.execute(change, []).unwrap_err().to_string().contains("append-only"));
    }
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
