//! The credentials of Azure, AWS and Google. All are dummies, and every server is the test's own.

use std::fs;
use std::sync::{Arc, Mutex};

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::{KeyPair as _, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ironhand_llm::{ErrorKind, Model};
use ironhand_testkit::{API_KEY, AWS_KEY_ID, Answer, Provider};
use secrecy::ExposeSecret;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::network::{listen, pem, read_head};
use crate::{greet, model_of, resolve};

fn holds(model: &Model, secret: &str) -> bool {
    model.secrets().iter().any(|held| held.expose_secret() == secret)
}

fn home(files: &[(&str, &str)]) -> TempDir {
    let home = TempDir::new().unwrap();
    for (path, text) in files {
        let path = home.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    home
}

/// Gives the answers in turn, and keeps the forms that it was sent.
async fn token_server(answers: Vec<(u16, Value)>) -> (String, Arc<Mutex<Vec<String>>>) {
    let ((listener, address), forms) = (listen().await, Arc::new(Mutex::new(Vec::new())));
    let received = Arc::clone(&forms);
    tokio::spawn(async move {
        for (status, answer) in answers {
            let mut stream = listener.accept().await.unwrap().0;
            let head = read_head(&mut stream).await;
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
            let mut form = vec![0; length.parse().unwrap()];
            stream.read_exact(&mut form).await.unwrap();
            received.lock().unwrap().push(String::from_utf8(form).unwrap());
            let response = format!("HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n{answer}");
            stream.write_all(response.as_bytes()).await.unwrap();
        }
    });
    (format!("http://{address}/token"), forms)
}

fn token(lifetime: u64) -> (u16, Value) {
    (200, json!({ "access_token": API_KEY, "expires_in": lifetime }))
}

#[tokio::test]
async fn azures_dated_routes_carry_the_version_and_the_key() {
    for (api, path) in [("chat", "deployments/d/chat/completions"), ("responses", "responses")] {
        let provider = Provider::start([]);
        let settings = json!({ "model": "azure/d", "api": api, "api_version": "2025-04-01-preview" });
        let model =
            resolve(settings, &[("AZURE_API_BASE", &provider.origin()), ("AZURE_API_KEY", API_KEY)]).unwrap();
        greet(&model).await.unwrap();
        let request = &provider.requests()[0];
        assert_eq!(request.path, format!("/openai/{path}?api-version=2025-04-01-preview"));
        assert_eq!((request.header("api-key"), model.secrets().len()), (Some(API_KEY), 1));
    }
}

#[tokio::test]
async fn an_aws_profile_signs_and_is_read_again_when_renewed() {
    let keys = |secret: &str| {
        format!(
            "[default]\naws_access_key_id=OTHER\n[work]\r\n# Mine\naws_access_key_id = {AWS_KEY_ID}\n\
             aws_secret_access_key = {secret}\naws_session_token = SESSION/token==\n"
        )
    };
    let home = home(&[
        (".aws/credentials", &keys("expired-secret")),
        (".aws/config", "[profile work]\nregion = eu-west-3"),
    ]);
    let provider = Provider::start([]);
    let settings =
        json!({ "model": "bedrock/claude:0", "base_url": provider.origin(), "aws_profile": "work" });
    let env = [
        ("HOME", home.path().to_str().unwrap()),
        ("AWS_ACCESS_KEY_ID", "no"),
        ("AWS_SECRET_ACCESS_KEY", "no"),
    ];
    let model = resolve(settings, &env).unwrap();

    let error = greet(&model).await.unwrap_err();
    assert_eq!((error.kind(), provider.refusals().len()), (ErrorKind::BadKey, 1));
    let message = error.to_string();
    assert!(
        message.contains("AWS credentials") && message.contains("x-amz-security-token:[hidden]"),
        "{message}"
    );

    fs::write(home.path().join(".aws/credentials"), keys(API_KEY)).unwrap();
    greet(&model).await.unwrap();
    assert!(provider.requests()[1].header("authorization").unwrap().contains("/eu-west-3/bedrock/"));
    assert!(holds(&model, API_KEY) && holds(&model, "SESSION/token=="));
}

#[tokio::test]
async fn a_service_account_signs_for_a_token_that_is_kept_until_refused() {
    let key = KeyPair::generate(KeySize::Rsa2048).unwrap();
    let private_key = pem("PRIVATE KEY", key.as_der().unwrap().as_ref());
    let (token_uri, forms) = token_server(vec![token(3600), token(3600)]).await;
    let file = json!({
        "type": "service_account",
        "project_id": "from-file",
        "client_email": "robot@example.test",
        "private_key": private_key,
        "token_uri": token_uri,
    });
    let home = home(&[("key.json", &file.to_string())]);
    let provider = Provider::start([Answer::say("1"), Answer::say("2"), Answer::error(401, "revoked")]);
    let settings = json!({ "model": "vertex_ai/claude-x", "base_url": provider.origin(), "credentials_file": home.path().join("key.json") });
    let model = resolve(settings, &[]).unwrap();
    for fetched in [1, 1, 2] {
        greet(&model).await.unwrap();
        assert_eq!(forms.lock().unwrap().len(), fetched);
    }
    assert!(provider.requests()[0].path.starts_with("/v1/projects/from-file/"));
    assert!(holds(&model, API_KEY) && holds(&model, private_key.lines().nth(3).unwrap()));

    let form = forms.lock().unwrap()[0].clone();
    let jwt = form
        .strip_prefix("grant_type=urn%3Aietf%3Aparams%3Aoauth%3Agrant-type%3Ajwt-bearer&assertion=")
        .unwrap();
    let (signed, signature) = jwt.rsplit_once('.').unwrap();
    let decode = |part| BASE64_URL_SAFE_NO_PAD.decode(part).unwrap();
    let public = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, key.public_key());
    public.verify(signed.as_bytes(), &decode(signature)).unwrap();
    let claims: Value = serde_json::from_slice(&decode(signed.split_once('.').unwrap().1)).unwrap();
    assert_eq!(
        [&claims["iss"], &claims["aud"]],
        ["robot@example.test", "https://oauth2.googleapis.com/token"]
    );
    assert_eq!(claims["exp"].as_u64().unwrap() - claims["iat"].as_u64().unwrap(), 3600);
}

#[tokio::test]
async fn a_users_default_login_is_refreshed_before_its_token_ends() {
    let denied = (400, json!({ "error": "invalid_grant", "error_description": "1//refresh-me has expired" }));
    let (token_uri, forms) = token_server(vec![token(60), (503, json!({})), denied]).await;
    let file = json!({
        "type": "authorized_user",
        "client_id": "id",
        "client_secret": "client-secret",
        "refresh_token": "1//refresh-me",
        "quota_project_id": "payer",
        "token_uri": token_uri,
    });
    let home = home(&[(".config/gcloud/application_default_credentials.json", &file.to_string())]);
    let provider = Provider::start([]);
    let settings = json!({ "model": "vertex_ai/gemini-x", "base_url": provider.origin() });
    let model = resolve(settings, &[("HOME", home.path().to_str().unwrap())]).unwrap();
    greet(&model).await.unwrap();
    assert_eq!(provider.requests()[0].header("x-goog-user-project"), Some("payer"));
    let expected =
        "grant_type=refresh_token&client_id=id&client_secret=client-secret&refresh_token=1%2F%2Frefresh-me";
    assert_eq!(forms.lock().unwrap()[0], expected);

    assert_eq!(greet(&model).await.unwrap_err().kind(), ErrorKind::Server);
    let message = greet(&model).await.unwrap_err().to_string();
    assert!(message.contains("[hidden] has expired") && message.contains("gcloud auth"), "{message}");
}

#[test]
fn an_unusable_google_file_is_named_without_its_content() {
    for (text, expected) in [
        ("SECRET", "is not JSON"),
        (r#"{"type":"external_account"}"#, "unsupported type `external_account`"),
        (r#"{"type":"service_account","private_key":"SECRET"}"#, "not an RSA key"),
        (r#"{"type":"authorized_user","client_secret":"SECRET"}"#, "has no `client_id`"),
    ] {
        let home = home(&[("key.json", text)]);
        let path = home.path().join("key.json");
        let env = [("GOOGLE_APPLICATION_CREDENTIALS", path.to_str().unwrap())];
        let message = resolve(json!({ "model": "vertex_ai/m" }), &env).unwrap_err().to_string();
        assert!(message.contains(expected) && !message.contains("SECRET"), "{message}");
    }
}

#[tokio::test]
async fn every_format_knows_a_wrong_key() {
    for format in ironhand_testkit::FORMATS {
        let provider = Provider::start([]);
        let error =
            greet(&model_of(format.name, &provider, json!({ "api_key": "wrong-key" }))).await.unwrap_err();
        assert_eq!((error.kind(), provider.refusals().len()), (ErrorKind::BadKey, 1), "{error}");
        assert!(!error.to_string().contains("wrong-key"), "{error}");
    }
}
