//! The warning about broken syntax.

use std::fs;

use super::patches::apply;
use super::*;

async fn write(bench: &Arc<Bench>, path: &str, text: &str) -> Option<String> {
    let reply = run(bench, with(create(text), "path", path)).await.unwrap();
    reply.split_once("Warning: ").map(|(_, warning)| warning.into())
}

/// No sound text is warned of. `broken` is, at its second line, and only when it is new.
async fn check_language(path: &str, sound: &[&str], broken: &str) {
    let bench = Bench::new().await;
    for text in sound.iter().rev() {
        assert_eq!(write(&Bench::new().await, path, text).await, None, "{path}: {text}");
    }
    write(&bench, path, sound[0]).await;
    let warning = write(&bench, path, broken).await.unwrap_or_default();
    assert!(warning.starts_with(&format!("{path} now has a syntax error at line 2: ")), "{path}: {warning}");
    assert_eq!(write(&bench, path, &format!("\n{broken}")).await, None, "{path}");
}

#[tokio::test]
async fn data_formats() {
    let sound =
        ["{}", "", "{\"a\": \"\\\"//\", // note\n/* é */ \"b\": [1,],}", "{}\n{}\n", "{\"a\": {{ value }} }"];
    check_language("a.json", &sound, "{/* */\n\"a\": 1 \"b\": 2}").await;
    check_language("package.json", &["{}"], "{\n// note\n}").await;
    check_language("a.toml", &["a = 1\n", "{% if x %}\na = 1\n{% endif %}\n"], "a = 1\na = 2\n").await;
    for path in ["deep.json", "deep.toml"] {
        write(
            &Bench::new().await,
            path,
            &format!("{}{}", if path == "deep.toml" { "a = " } else { "" }, "[".repeat(200_000)),
        )
        .await
        .unwrap();
    }
}

#[tokio::test]
async fn python_and_shell() {
    check_language(
        "a.py",
        &["x = 'é'\n", "# coding: latin-1\nawait x\n", "%matplotlib inline\n"],
        "x = 1\n  y = 2\n",
    )
    .await;
    let sound = ["echo a\n", "shopt -s extglob\nls !(a)\n", "#!/bin/zsh\nfor a (1 2) echo $a\n"];
    check_language("a.sh", &sound, "echo a\nfi\n").await;
    check_language("script", &["#!/bin/sh\n", "fi (\n"], "#!/usr/bin/env bash\nfi\n").await;
}

#[tokio::test]
async fn a_patch_is_checked_too_and_nothing_is_run() {
    let bench = Bench::new().await;
    let touch = format!("open({:?}, 'w')", bench.root.join("ran"));
    for module in ["_ast.py", "sitecustomize.py", "yaml.py"] {
        fs::write(bench.root.join(module), &touch).unwrap();
    }
    let body = format!(
        "*** Add File: a.py\n+{touch}\n*** Add File: b.py\n+def f(:\n*** Add File: c.sh\n+$(touch {:?})\n*** Add File: d.yml\n+a: 1",
        bench.root.join("ran")
    );
    let reply = apply(&bench, &body).await;
    assert!(
        reply.contains("Created a.py.\nCreated b.py.\nWarning: b.py now has a syntax error at line 1"),
        "{reply}"
    );
    assert!(!bench.root.join("ran").exists());
}

#[tokio::test]
#[ignore = "needs Node.js and Go"]
async fn javascript_and_go() {
    let sound = [
        "import a from 'a';\nawait a;\n",
        "return require('a');\n",
        "let a = <b>c</b>;\n",
        "@a\nclass B {}\n",
    ];
    check_language("a.js", &sound, "import a from 'a';\nlet b = ;\n").await;
    check_language("a.go", &["package a\nfunc  f[T any]() {}\n"], "package a\nfunc f( {}\n").await;
}
