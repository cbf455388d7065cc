//! The command line on a real PostgreSQL, and the way there from SQLite.

use ironhand_testkit::Answer;
use ironhand_testkit::rigs::{Minio, PostgresServer};

use crate::trial::{TASK, Trial, assert_holds, wait_until};

#[test]
#[ignore = "needs PostgreSQL and MinIO"]
fn a_migrated_conversation_exports_alike_rewinds_and_goes_on() {
    let (database, bucket) = (PostgresServer::start(), Minio::start());
    let mut trial = Trial::new([
        Answer::shell("head -c 100000 /dev/urandom > noise; echo one > a"),
        Answer::shell("rm noise; echo two > a"),
        Answer::say("Done."),
        Answer::shell("head -c 100000 /dev/urandom > more"),
    ]);
    trial.run(&[]).expect(0);
    let shown = |trial: &Trial| {
        [&["export", "last"][..], &["list", "--json"], &["diff", "last"]]
            .map(|it| trial.ironhand(it).expect(0).stdout)
    };
    let before = shown(&trial);
    trial.ironhand(&["store", "migrate"]).expect(2).says("set store.url");

    trial.configure(&format!("[store]\nurl = \"{}\"\nbucket = \"{}\"\n", database.url, bucket.url));
    trial.set_env("IRONHAND_BUCKET_KEY_ID", &bucket.key_id);
    trial.ironhand(&["store", "migrate"]).expect(2).says("needs IRONHAND_BUCKET_SECRET");
    trial.set_env("IRONHAND_BUCKET_SECRET", "a-wrong-secret");
    trial.ironhand(&["store", "migrate"]).expect(1).says("403 Forbidden SignatureDoesNotMatch");
    trial.set_env("IRONHAND_BUCKET_SECRET", &bucket.secret);
    for outcome in ["1 copied, 0 there", "0 copied, 1 there"] {
        assert_holds(&trial.ironhand(&["store", "migrate"]).expect(0).stdout, outcome);
    }
    trial.sh("rm -r ~/.local/share/ironhand/checkpoints ~/.local/share/ironhand/ironhand.db*");
    assert_eq!(shown(&trial), before);

    trial.ironhand(&["rewind", "last", "--step", "1"]).expect(0);
    assert_eq!(trial.sh("cat a; wc -c < noise"), "one\n100000\n");
    trial.resume(&["Go on."]).expect(0);
    assert_eq!(bucket.count(), 2);
    trial.ironhand(&["delete", "last"]).expect(0);
    assert_eq!((bucket.count(), &*trial.ironhand(&["list", "--json"]).expect(0).stdout), (0, ""));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_killed_run_is_resumed_at_once_and_nothing_shows_the_password() {
    let database = PostgresServer::start();
    let password = database.url.split([':', '@']).nth(2).unwrap();
    let mut trial =
        Trial::new([Answer::shell("env; cat address"), Answer::shell("echo ran >> log; sleep 300")]);
    trial.write("address", &database.url);
    trial.set_env("IRONHAND_STORE_URL", &database.url);
    // Only the lock can tell that the process has gone.
    trial.configure(&format!("[store]\nlease_time = \"1h\"\nurl = \"{}\"\n", database.url));
    let mut run = trial.spawn(&["run", TASK, "--workspace", "local", "--confirm", "never"]);
    wait_until("the command", || trial.has("log"));
    trial.resume(&[]).expect(1).says("in use by process");
    run.kill().and_then(|()| run.wait()).unwrap();

    trial.resume(&[]).expect(0);
    assert_eq!(trial.read("log"), "ran\n");
    assert_holds(&trial.provider.results()[0], "postgres://ironhand:");
    let settings = trial.ironhand(&["config"]).expect(0).stdout;
    assert_holds(&settings, "postgres://…@127.0.0.1");
    assert!(!(settings + &trial.bodies().concat()).contains(password));
}
