use ironhand_testkit::rigs::{Minio, PostgresServer};

use super::*;
use crate::tests::{Rig, batch, children, database, large, records};
use crate::{Batch, Filter, Store, Transfer};

async fn connect(url: &str) -> Result<Store, String> {
    Store::connect(database(url)).await.map_err(|error| error.to_string())
}

async fn sql(store: &Store, statement: &str) -> Result<(), StoreError> {
    store.fellowship().unwrap().0.link.query(statement, &[]).await.map(drop)
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_holder_that_is_out_of_touch_can_change_nothing_once_another_has_taken_over() {
    let server = PostgresServer::start();
    let (first, second) = (connect(&server.url).await.unwrap(), connect(&server.url).await.unwrap());
    let (lease, other, hold) = (
        first.lease("a").await.unwrap(),
        first.lease("b").await.unwrap(),
        first.objects().hold().await.unwrap(),
    );
    first.append(&lease, batch(1..=1)).await.unwrap();
    // No heartbeat makes up for this.
    sql(&second, "UPDATE holders SET lasts = '0s'").await.unwrap();
    first.append(&lease, batch(2..=2)).await.unwrap();

    let taken = second.lease("a").await.unwrap();
    let fence = lease.fence();
    for outcome in [
        first.append(&lease, batch(3..=4)).await,
        first.append(&other, batch(1..=1)).await,
        first.objects().pin(&hold, "a", vec![[1; 32]]).await,
        first.delete(lease).await,
    ] {
        assert!(matches!(outcome, Err(StoreError::Lost)), "{outcome:?}");
    }
    second.append(&taken, batch(3..=3)).await.unwrap();
    assert_eq!(first.read("a", 0, 9).await.unwrap(), records(1..=3));
    first.append(&first.lease("c").await.unwrap(), batch(1..=1)).await.unwrap();
    assert!(fence.is_broken() && !fence.holds().await);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn a_writer_outlasts_crashes_of_the_database_and_keeps_its_lease() {
    let mut server = PostgresServer::start();
    let (store, rival) = (connect(&server.url).await.unwrap(), connect(&server.url).await.unwrap());
    let lease = store.lease("a").await.unwrap();
    let crashes = tokio::task::spawn_blocking(move || {
        for _ in 0..3 {
            std::thread::sleep(Duration::from_millis(400));
            server.crash_and_restart();
        }
        server
    });
    let mut count = 0;
    while !crashes.is_finished() {
        count += 1;
        store.append(&lease, batch(count..=count)).await.unwrap();
    }
    let _server = crashes.await.unwrap();
    assert!(matches!(rival.lease("a").await, Err(StoreError::InUse { .. })) && lease.fence().holds().await);
    // As when the answer was lost.
    store.append(&lease, batch(count..=count)).await.unwrap();
    assert!(rival.read("a", 0, usize::MAX).await.unwrap() == records(1..=count));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_log_refuses_sql_and_a_newer_schema_is_left_alone() {
    let server = PostgresServer::start();
    let store = connect(&server.url).await.unwrap();
    store.append(&store.lease("a").await.unwrap(), batch(1..=2)).await.unwrap();
    for change in ["UPDATE events SET record = ''", "DELETE FROM events"] {
        assert!(sql(&store, change).await.unwrap_err().to_string().contains("append-only"));
    }
    sql(&store, "UPDATE ironhand SET version = 99").await.unwrap();
    assert!(connect(&server.url).await.err().unwrap().contains("newer Ironhand"));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn tls_is_verified_and_no_error_shows_the_password() {
    let server = PostgresServer::start();
    let (url, password) = (&server.url, password_in(&server.url).unwrap());
    let trusting = format!("{url}?sslrootcert={}", server.authority().display());
    let store = connect(&trusting.replace("127.0.0.1", "localhost")).await.unwrap();
    assert!(
        store
            .fellowship()
            .unwrap()
            .0
            .link
            .ask("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()", &[])
            .await
            .unwrap()
    );
    for (url, says) in [
        (trusting, "not valid for name"),
        (format!("{url}?sslmode=require"), "sslrootcert=FILE"),
        (format!("{url}?sslrootcert=/absent"), "/absent, cannot be read"),
        (format!("{url}?sslmode=yes"), "`disable` or `verify-full`"),
        (format!("{url}?colour=red"), "wrong port or parameter"),
        (url.replace(&password, &format!("{password}x")), "password authentication failed"),
        (url.replace(&format!(":{password}"), ""), "IRONHAND_STORE_PASSWORD"),
        (url.replace("postgres:", "mysql:"), "must be like postgres://"),
        (url.replace(&password, &format!("x@%2F{password}")), "as %40"),
        (format!("{url}x"), "does not exist"),
    ] {
        let error = connect(&url).await.err().unwrap();
        assert!(error.contains(says) && !error.contains(&password), "{error}");
    }
    let apart =
        Database { password: Some(password.clone()), ..database(&url.replace(&format!(":{password}"), "")) };
    Store::connect(apart).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MinIO"]
async fn a_store_is_copied_whole_and_once_and_deleting_empties_the_bucket() {
    let rigs = [
        Rig::Sqlite(tempfile::tempdir().unwrap()),
        Rig::Postgres(PostgresServer::start(), Some(Minio::start())),
    ];
    let Rig::Postgres(server, Some(minio)) = &rigs[1] else { unreachable!() };
    let (source, target) = (rigs[0].open().await, rigs[1].open().await);
    let lease = source.lease("a").await.unwrap();
    source.append(&lease, Batch { blobs: vec![("b".into(), large())], ..batch(1..=1200) }).await.unwrap();
    for id in ["b", "c"] {
        source.append(&source.lease(id).await.unwrap(), batch(1..=2)).await.unwrap();
    }
    for id in ["a", "unborn"] {
        source.set_note(id, "run", Some(vec![1])).await.unwrap();
    }
    let hold = source.objects().hold().await.unwrap();
    source.objects().put(&hold, vec![([1; 32], vec![2]), ([2; 32], large())]).await.unwrap();
    source.objects().pin(&hold, "a", vec![[1; 32]]).await.unwrap();
    assert!(matches!(source.copy_to(&target).await, Err(StoreError::InUse { .. })));
    drop(lease);

    // One was cut off, and one has gone another way.
    target.append(&target.lease("a").await.unwrap(), batch(1..=500)).await.unwrap();
    let mut other = batch(1..=2);
    other.records[1].bytes.push(0);
    target.append(&target.lease("c").await.unwrap(), other).await.unwrap();
    for (copied, there_already) in [(2, 0), (0, 2)] {
        assert_eq!(
            source.copy_to(&target).await.unwrap(),
            Transfer { copied, there_already, diverged: vec!["c".into()] }
        );
    }
    let only_a = Filter { id_prefix: "a".into(), ..Filter::default() };
    assert_eq!(target.list(only_a.clone()).await.unwrap(), source.list(only_a).await.unwrap());
    assert_eq!(target.notes("run").await.unwrap(), source.notes("run").await.unwrap());
    target.objects().release("b", children).await.unwrap();
    assert!(target.read("a", 0, 9999).await.unwrap() == records(1..=1200));
    assert!(
        target.blob("a", "b").await.unwrap() == Some(large())
            && target.objects().get([2; 32]).await.unwrap() == Some(large())
    );

    let unset = connect(&server.url).await.unwrap().blob("a", "b").await.unwrap_err();
    assert!(unset.to_string().contains("set store.bucket") && minio.count() == 2);
    target.delete(target.lease("a").await.unwrap()).await.unwrap();
    target.objects().release("a", children).await.unwrap();
    assert_eq!(minio.count(), 0);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_dropped_connection_loses_no_lease_and_a_failed_release_keeps_none() {
    let server = PostgresServer::start();
    let (store, rival) = (connect(&server.url).await.unwrap(), connect(&server.url).await.unwrap());
    let (lease, _own) = (store.lease("a").await.unwrap(), rival.lease("b").await.unwrap());
    sql(&rival, "SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory' AND objid = 1")
        .await
        .unwrap();
    for _ in 0..50 {
        rival.fellowship().unwrap().0.evict_the_dead().await.unwrap();
    }
    store.append(&lease, batch(1..=1)).await.unwrap();

    sql(&rival, "CREATE TRIGGER fails BEFORE DELETE ON leases FOR EACH ROW EXECUTE FUNCTION refuse_change()")
        .await
        .unwrap();
    drop(lease);
    assert!(matches!(rival.lease("a").await, Err(StoreError::InUse { .. })));
    sql(&rival, "DROP TRIGGER fails ON leases").await.unwrap();
    let freed = async { while rival.lease("a").await.is_err() {} };
    tokio::time::timeout(Duration::from_secs(30), freed).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn servers_hear_topics_freed_claims_and_that_they_may_have_missed_some() {
    let server = PostgresServer::start();
    let (first, second) = (connect(&server.url).await.unwrap(), connect(&server.url).await.unwrap());
    let ([one, other], (heard, mut topics)) =
        ([&first, &second].map(|it| it.fellowship().unwrap()), tokio::sync::mpsc::unbounded_channel());
    let listener = other.clone();
    tokio::spawn(async move { listener.listen(|topic| heard.send(topic.to_owned()).unwrap()).await });
    assert_eq!(topics.recv().await.unwrap(), "");

    let keys = ["seat 0", "seat 1"].map(String::from);
    let held = (one.claim_any(&keys).await.unwrap().unwrap(), other.claim_any(&keys).await.unwrap().unwrap());
    assert!(one.claim_any(&keys).await.unwrap().is_none());
    drop(first.lease("a").await.unwrap());
    one.tell("a topic").await.unwrap();
    assert_eq!(topics.recv().await.unwrap(), "a topic");
    drop(held.0);
    assert_eq!(topics.recv().await.unwrap(), "seat 0");
    assert!(other.claim_any(&keys).await.unwrap().is_some());
    assert_eq!(topics.recv().await.unwrap(), "seat 0");

    sql(&first, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE query LIKE 'LISTEN%'")
        .await
        .unwrap();
    assert_eq!(topics.recv().await.unwrap(), "");
}
