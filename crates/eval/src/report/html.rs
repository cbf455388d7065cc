//! Fills the templates of the pages. Every value is escaped, and a page may neither run a script nor load anything.

use ironhand_sdk::{Error, ErrorKind, Result};
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, UndefinedBehavior};
use serde_json::Value;

const HEAD: &str = concat!(
    "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n",
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n",
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<style>\n",
    include_str!("../../templates/style.css"),
    "</style>\n",
);

pub(super) fn render(template: &str, context: &Value) -> Result<String> {
    let mut jinja = Environment::new();
    jinja.set_undefined_behavior(UndefinedBehavior::Strict);
    jinja.set_auto_escape_callback(|_| AutoEscape::Html);
    jinja.add_filter("percent", percent);
    jinja.add_filter("dollars", dollars);
    jinja.add_filter("time", time);
    jinja.add_filter("grouped", grouped);
    jinja.add_filter("fixed", |value: f64, places: usize| format!("{value:.places$}"));
    let body = jinja.render_str(template, Serde(context));
    body.map(|body| format!("{HEAD}{body}\n"))
        .map_err(|error| Error::new(ErrorKind::Internal, format!("{error:#}")))
}

pub fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

fn dollars(dollars: Option<f64>) -> String {
    match dollars {
        Some(small) if small > 0.0 && small < 0.1 => format!("${small:.4}"),
        Some(dollars) => format!("${dollars:.2}"),
        None => "unknown".into(),
    }
}

fn grouped(count: u64) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
}

fn time(seconds: f64) -> String {
    match seconds as u64 {
        ..60 => format!("{seconds:.1} s"),
        whole => format!("{} min {} s", whole / 60, whole % 60),
    }
}
