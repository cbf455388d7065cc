//! A forge's deliveries: whether one is genuine, and whether it asks for the resolver.

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::hmac;
use ironhand_sdk::Result;
use ironhand_sdk::events::BlobId;
use ironhand_sdk::hosting::ForgeSettings;
use reqwest::header::HeaderMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::forges::{person, text};
use crate::{Kind, Person, Project, Subject, marker};

/// It is stored, so it only gains fields.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// The repository's address.
    pub url: String,
    pub subject: Subject,
    /// Their access has yet to be checked.
    pub sender: Person,
}

/// Which forge it is from, if it is signed with `secret`. GitLab sends that itself.
pub fn verify(headers: &HeaderMap, body: &[u8], secret: &str) -> Option<Kind> {
    let header = |name: &str| headers.get(name).map(|value| value.as_bytes());
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), body);
    let signature: String = tag.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    // Gitea also sends GitHub's headers.
    let (kind, name, right) = match ["x-gitlab-event", "x-gitea-event", "x-github-event", "x-event-key"]
        .map(|name| header(name).is_some())
    {
        [true, ..] => (Kind::Gitlab, "x-gitlab-token", secret.into()),
        [_, true, ..] => (Kind::Gitea, "x-gitea-signature", signature),
        [_, _, true, _] => (Kind::Github, "x-hub-signature-256", format!("sha256={signature}")),
        [.., true] => (Kind::Bitbucket, "x-hub-signature", format!("sha256={signature}")),
        _ => return None,
    };
    verify_slices_are_equal(header(name)?, right.as_bytes()).is_ok().then_some(kind)
}

/// `None` for the many that neither add the label nor mention Ironhand.
pub fn read(kind: Kind, headers: &HeaderMap, event: &Value, settings: &ForgeSettings) -> Option<Call> {
    let is_call = |said: &Value| said.as_str().is_some_and(|said| mentions(said, &settings.mention));
    let is_label =
        |name: &Value| name.as_str().is_some_and(|name| name.eq_ignore_ascii_case(&settings.label));
    let has_label = |list: &Value, field: &str| {
        list.as_array().is_some_and(|all| all.iter().any(|it| is_label(&it[field])))
    };
    let (is_asked, url, sender, [pull, issue]) = match kind {
        Kind::Github | Kind::Gitea => {
            let about = if event["issue"].is_object() { &event["issue"] } else { &event["pull_request"] };
            let is_asked = match event["action"].as_str()? {
                "labeled" => is_label(&event["label"]["name"]),
                "label_updated" => has_label(&about["labels"], "name"),
                "opened" => is_call(&about["body"]),
                "created" => is_call(&event["comment"]["body"]),
                "submitted" => is_call(&event["review"]["body"]),
                "reviewed" => is_call(&event["review"]["content"]),
                _ => false,
            };
            (
                is_asked,
                &event["repository"]["html_url"],
                &event["sender"],
                [&event["pull_request"]["number"], &event["issue"]["number"]],
            )
        }
        Kind::Gitlab => {
            let (own, labels) = (&event["object_attributes"], &event["changes"]["labels"]);
            let is_labelled =
                has_label(&labels["current"], "title") && !has_label(&labels["previous"], "title");
            let is_asked = is_labelled
                || own["action"] == "open"
                    && (is_call(&own["description"]) || has_label(&event["labels"], "title"));
            let (is_asked, numbers) = match event["object_kind"].as_str()? {
                "issue" => (is_asked, [&Value::Null, &own["iid"]]),
                "merge_request" => (is_asked, [&own["iid"], &Value::Null]),
                "note" => (
                    own["action"] != "update" && is_call(&own["note"]),
                    [&event["merge_request"]["iid"], &event["issue"]["iid"]],
                ),
                _ => return None,
            };
            (is_asked, &event["project"]["web_url"], &event["user"], numbers)
        }
        Kind::Bitbucket => {
            let is_asked = headers.get("x-event-key")?.as_bytes().ends_with(b":comment_created")
                && is_call(&event["comment"]["content"]["raw"]);
            (
                is_asked,
                &event["repository"]["links"]["html"]["href"],
                &event["actor"],
                [&event["pullrequest"]["id"], &event["issue"]["id"]],
            )
        }
    };
    let subject = pull.as_u64().map(Subject::Pull).or(issue.as_u64().map(Subject::Issue))?;
    is_asked.then(|| Call { url: text(url), subject, sender: person(kind, sender) })
}

/// What tells this call from every other, and is the same each time that it is delivered. A delivery's own id is in a
/// header, which is not signed. `None` if it turns out to be no call.
pub async fn identify(
    project: &Project,
    call: &mut Call,
    body: &[u8],
    settings: &ForgeSettings,
) -> Result<Option<BlobId>> {
    let event: Value = serde_json::from_slice(body).unwrap_or_default();
    if event["action"] != "label_updated" {
        return Ok(Some(BlobId::of(body)));
    }
    // Gitea tells only that the labels have changed, so the call is the label's latest addition, by whoever made that.
    let path =
        format!("/repos/{}/issues/{}/timeline?limit=50", project.address.repository, call.subject.number());
    let is_addition =
        |it: &&Value| it["body"] == "1" && text(&it["label"]["name"]).eq_ignore_ascii_case(&settings.label);
    Ok(project.client.pages(&path, "").await?.iter().rfind(is_addition).map(|addition| {
        call.sender = person(Kind::Gitea, &addition["user"]);
        BlobId::of(format!("{} {}", call.url, addition["id"]).as_bytes())
    }))
}

/// As a whole word, and neither in a quotation nor in Ironhand's own words.
fn mentions(text: &str, mention: &str) -> bool {
    let (mention, is_part) = (mention.to_lowercase(), |c: char| c.is_alphanumeric() || "-_/`".contains(c));
    let has_it = |line: String| {
        line.match_indices(&mention)
            .any(|(at, _)| !line[..at].ends_with(is_part) && !line[at + mention.len()..].starts_with(is_part))
    };
    let mut own_lines =
        text.lines().filter(|line| !line.trim_start().starts_with('>')).map(str::to_lowercase);
    !mention.is_empty() && marker::read(text).is_none() && own_lines.any(has_it)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn headers(all: &[(&'static str, &str)]) -> HeaderMap {
        all.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
    }

    #[test]
    fn only_the_right_signature_passes() {
        // The second case of RFC 4231.
        let (secret, body) = ("Jefe", b"what do ya want for nothing?");
        let signature = "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843";
        let prefixed = format!("sha256={signature}");
        for (kind, event, name, value) in [
            (Kind::Github, "x-github-event", "x-hub-signature-256", &*prefixed),
            (Kind::Gitea, "x-gitea-event", "x-gitea-signature", signature),
            (Kind::Bitbucket, "x-event-key", "x-hub-signature", &prefixed),
            (Kind::Gitlab, "x-gitlab-event", "x-gitlab-token", secret),
        ] {
            let signed = headers(&[(event, "any"), (name, value)]);
            assert_eq!(
                [
                    verify(&signed, body, secret),
                    verify(&signed, body, "other"),
                    verify(&headers(&[(event, "any")]), body, secret)
                ],
                [Some(kind), None, None]
            );
        }
    }

    #[test]
    fn a_mention_is_a_whole_word_of_somebodys_own() {
        let own = marker::sign("as @ironhand was asked", &[]);
        let texts = [
            "@Ironhand, fix it",
            "see\n@ironhand",
            "me@ironhand.dev",
            "@ironhand-two",
            "> @ironhand fix it",
            "`@ironhand`",
            &own,
        ];
        assert_eq!(
            texts.map(|text| mentions(text, "@ironhand")),
            [true, true, false, false, false, false, false]
        );
    }

    #[test]
    fn a_new_label_or_a_new_mention_is_a_call() {
        let (said, label, other) = (
            "@ironhand please",
            json!([{"title": "fix-me"}]),
            json!([{"title": "bug"}, {"title": "fix-me"}]),
        );
        for (kind, event, expected) in [
            (
                Kind::Github,
                json!({"action": "labeled", "label": {"name": "fix-me"}, "issue": {"number": 1}}),
                Some(Subject::Issue(1)),
            ),
            (
                Kind::Github,
                json!({"action": "labeled", "label": {"name": "bug"}, "issue": {"number": 1, "labels": [{"name": "fix-me"}]}}),
                None,
            ),
            (
                Kind::Github,
                json!({"action": "opened", "issue": {"number": 1, "labels": [{"name": "fix-me"}]}}),
                None,
            ),
            (
                Kind::Github,
                json!({"action": "created", "comment": {"body": said}, "pull_request": {"number": 2}}),
                Some(Subject::Pull(2)),
            ),
            (
                Kind::Github,
                json!({"action": "edited", "comment": {"body": said}, "issue": {"number": 2}}),
                None,
            ),
            (
                Kind::Github,
                json!({"action": "submitted", "review": {"body": said}, "pull_request": {"number": 2}}),
                Some(Subject::Pull(2)),
            ),
            (
                Kind::Gitlab,
                json!({"object_kind": "issue", "object_attributes": {"iid": 3}, "changes": {"labels": {"previous": [], "current": label}}}),
                Some(Subject::Issue(3)),
            ),
            (
                Kind::Gitlab,
                json!({"object_kind": "issue", "object_attributes": {"iid": 3}, "changes": {"labels": {"previous": label, "current": other}}}),
                None,
            ),
            (
                Kind::Gitlab,
                json!({"object_kind": "note", "object_attributes": {"note": said}, "merge_request": {"iid": 4}}),
                Some(Subject::Pull(4)),
            ),
            (
                Kind::Bitbucket,
                json!({"comment": {"content": {"raw": said}}, "pullrequest": {"id": 5}}),
                Some(Subject::Pull(5)),
            ),
        ] {
            let call = read(
                kind,
                &headers(&[("x-event-key", "pullrequest:comment_created")]),
                &event,
                &ForgeSettings::default(),
            );
            assert_eq!(call.map(|call| call.subject), expected, "{event}");
        }
    }
}
