use ironhand_executor::protocol::tree::ObjectId;

use super::*;

/// Each word is NAME=CONTENT. `@` is a link, and `?` is unreadable.
fn manifest(words: &str) -> Manifest {
    let entry = |content: &str| Entry {
        kind: [("@", Kind::Link), ("?", Kind::Unreadable)]
            .iter()
            .find(|it| it.0 == content)
            .map_or(Kind::File, |it| it.1),
        id: ObjectId::of(content.as_bytes()),
        ..Entry::without_content(Kind::File)
    };
    words
        .split_whitespace()
        .map(|word| word.split_once('=').unwrap())
        .map(|(name, it)| (name.into(), entry(it)))
        .collect()
}

/// A move is `<` towards the directory or `>` towards the copy, then `-` if it is a removal. `!` is a warning.
#[track_caller]
fn check(common: &str, here: &str, there: &str, expected: &str) {
    let [common, here, there] = &[common, here, there].map(manifest);
    let Plan { pulls, pushes, warnings, .. } = plan(Sides { common, here, there }, &[b".env".into()].into());
    let moves = pulls.iter().map(|it| ('<', it)).chain(pushes.iter().map(|it| ('>', it)));
    let words = moves.map(|(way, it)| {
        format!("{way}{}{}", if it.entry.is_none() { "-" } else { "" }, it.name.escape_ascii())
    });
    assert_eq!(words.chain(warnings.iter().map(|_| "!".into())).collect::<Vec<_>>().join(" "), expected);
}

#[test]
fn each_change_goes_to_the_other_side() {
    check("a=1 b=1 d/e/c=1", "a=2 b=1 d/e/c=1 n=1", "a=1 b=2", "<-d/e/c <-d/e <-d <b >a >n");
    check("d/a=1", "d/a=1", "d=1", "<-d/a <-d <d");
    check("a=1", "a=2", "a=2", "");
}

#[test]
fn no_version_is_lost_when_both_sides_have_changed() {
    check("a=1", "a=2", "a=3", "<a.from-sandbox >a");
    check("a=1 a.from-sandbox=0", "a=2 a.from-sandbox=0", "a=3 a.from-sandbox=0", "<a.from-sandbox+ >a");
    check("a=1 b=1", "b=2", "a=2", "<a >b");
}

#[test]
fn what_is_withheld_or_cannot_be_read_is_left_alone() {
    check("d/a=1", "d/a=1 .env=key", "d=?", "");
    check("", "", ".env=planted", "");
}

#[test]
fn commits_come_back_and_nothing_that_git_would_run() {
    let same = ".git/HEAD=1 .git/config=1 .git/objects/aa/1=1 .git/objects/aa/2=1";
    let planted = ".git/hooks/pre-commit=1 .git/commondir=1 .GIT/config=1 sub/.git/config=1 other/.git=1 \
                       .git/objects/info/alternates=1 .git/refs/link=@ .git/modules/a/config=1";
    let there = format!(
        ".git/HEAD=1 .git/config=2 .git/objects/aa/1=2 .git/objects/bb/1=1 .git/refs/heads/a=1 {planted}"
    );
    check(same, same, &there, "<.git/objects/bb/1 <.git/refs/heads/a");
}

#[test]
fn a_branch_stays_when_the_file_that_it_was_packed_into_cannot_come_back() {
    let same = ".git/HEAD=1 .git/refs/heads/a=1";
    check(
        same,
        &format!("{same} .git/packed-refs=1"),
        ".git/HEAD=1 .git/packed-refs=2",
        "<.git/packed-refs.from-sandbox >.git/packed-refs >.git/refs/heads/a",
    );
}

#[test]
fn packing_hides_no_commit_of_the_other_side() {
    let same = ".git/HEAD=1 .git/refs/heads/a=1";
    let (packed, moved) = (".git/HEAD=1 .git/packed-refs=1", ".git/HEAD=1 .git/refs/heads/a=2");
    check(
        same,
        packed,
        moved,
        "<.git/refs/heads/a.from-sandbox >.git/packed-refs >-.git/refs/heads/a >-.git/refs/heads",
    );
    check(same, moved, packed, "<.git/packed-refs >.git/refs/heads/a !");
    check(same, same, packed, "<.git/packed-refs <-.git/refs/heads/a <-.git/refs/heads");
}

#[test]
fn the_index_goes_with_whoever_has_committed_and_is_otherwise_the_users() {
    let side = |branch: u8, index: u8| format!(".git/HEAD=1 .git/refs/heads/a={branch} .git/index={index}");
    check(&side(1, 1), &side(1, 2), &side(1, 3), ">.git/index");
    check(&side(1, 1), &side(2, 2), &side(1, 3), ">.git/refs/heads/a >.git/index");
    check(&side(1, 1), &side(1, 2), &side(3, 3), "<.git/refs/heads/a <.git/index");
}

#[test]
fn a_pruned_object_comes_back_with_a_commit_that_may_need_it() {
    let (pruned, whole) = (".git/HEAD=1", ".git/HEAD=1 .git/objects/aa/1=1");
    check(whole, pruned, whole, "");
    check(whole, pruned, &format!("{whole} .git/refs/heads/a=1"), "<.git/objects/aa/1 <.git/refs/heads/a");
}

#[test]
fn a_submodules_commits_come_back_and_a_new_repositorys_are_missed_aloud() {
    let same = ".git/HEAD=1 .git/modules/a/b/HEAD=1 .git/modules/a/b/config=1";
    let there = format!(
        "{same} .git/modules/a/b/objects/aa/1=1 .git/modules/a/b/hooks/x=1 new/.git/HEAD=1 new/.git/objects/aa/1=1"
    );
    check(same, same, &there, "<.git/modules/a/b/objects/aa/1 !");
}

#[test]
fn only_the_end_of_a_rebase_comes_back() {
    let (plain, rebasing) = (".git/HEAD=1", ".git/HEAD=1 .git/rebase-merge/todo=1");
    check(rebasing, rebasing, plain, "<-.git/rebase-merge/todo <-.git/rebase-merge");
    check(plain, plain, rebasing, "!");
}
