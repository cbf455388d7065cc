//! The allow-list and forwarded ports, against servers of the tests' own.

use std::io::{Read, Write};
use std::net::TcpStream;

use ironhand_testkit::Answer;
use serde_json::json;

use super::servers::{Files, Relay, free_port};
use super::site::{Place, Site};
use crate::trial::{assert_holds, wait_until};

super::in_places!([bubblewrap, docker, kubernetes] [only_the_allowed_host_is_reached, a_port_is_offered_though_the_network_is_off]);

fn only_the_allowed_host_is_reached(place: Place) {
    let mut site = Site::running(place, &[]);
    site.write(site.home.join("served/page"), "the page\n");
    let [allowed, other] = [0; 2].map(|_| Files::serve(site.home.join("served")));
    let (good, bad) = (allowed.address, other.address);
    site.script(&[
        &format!("curl -sS -H 'Host: {bad}' http://{good}/page; curl -sS --proxytunnel http://{good}/page"),
        &format!("curl -sS http://{bad}/page; curl -sS --proxytunnel http://{bad}/page"),
        &format!("curl -sS --noproxy '*' http://{good}/page"),
    ]);
    let results = site.set("sandbox.allow_hosts", good).play();
    assert_holds(&results[0], "the page\nthe page\n");
    for part in [&format!("may not reach {bad}"), "403", &format!("The sandbox refused to connect to {bad}.")]
    {
        assert_holds(&results[1], part);
    }
    assert_holds(&results[2], "exit code 7");
    let heads = allowed.heads.lock().unwrap().clone();
    assert!(
        heads.len() == 2
            && heads.iter().all(|head| head.starts_with(&format!("GET /page HTTP/1.1\nHost: {good}\n"))),
        "{heads:?}"
    );
    assert_holds(&site.provider.requests()[0].body.escape_ascii().to_string(), "only these hosts");

    // A resumed conversation keeps its list.
    site.script(&[&format!("curl -sS http://{bad}/page")])
        .resume(&["Again."])
        .expect(0)
        .says("1 host allowed");
    assert!(other.heads.lock().unwrap().is_empty());

    // And can be given more, such as a port of this machine's loopback.
    let relay = Relay::to_address(bad);
    let here = format!("host.internal:{}", relay.port);
    site.script(&[&format!("curl -sS http://{good}/page http://{here}/page")]);
    site.resume(&["Again.", "--set", &format!("sandbox.allow_hosts={here}")])
        .expect(0)
        .says("2 hosts allowed");
    assert_holds(site.provider.results().last().unwrap(), "the page\nthe page\n");
}

fn a_port_is_offered_though_the_network_is_off(place: Place) {
    let serve = "echo preview > index.html; /usr/bin/python3 -c 'from http.server import *; s = HTTPServer((\"127.0.0.1\", 8000), \
                 SimpleHTTPRequestHandler); print(\"serving\", 1+1, flush=True); s.handle_request()'";
    let (mut site, port) = (Site::running(place, &[serve]), free_port());
    let run =
        site.set("sandbox.ports", format!("{port}:8000")).start(&["--network", "off"]).until("serving 2");
    let (mut stream, mut answer) = (TcpStream::connect(("127.0.0.1", port)).unwrap(), String::new());
    stream.write_all(b"GET / HTTP/1.0\r\n\r\n").and_then(|()| stream.read_to_string(&mut answer)).unwrap();
    assert!(answer.ends_with("\r\n\r\npreview\n"), "{answer}");
    run.finish().expect(0).says(&format!("port 8000 is at http://localhost:{port}"));
    wait_until("the port to close", || TcpStream::connect(("127.0.0.1", port)).is_err());
}

#[test]
#[ignore = "needs bubblewrap"]
fn pip_installs_through_the_list_and_through_the_users_own_proxy() {
    let mut site = Site::running(Place::Bubblewrap, &[]);
    let served = site.home.join("served");
    site.write(served.join("wheel/tiny.py"), "WORD = 'installed'");
    site.write(
        served.join("wheel/tiny-1.dist-info/METADATA"),
        "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n",
    );
    site.write(
        served.join("wheel/tiny-1.dist-info/WHEEL"),
        "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    );
    site.write(served.join("wheel/tiny-1.dist-info/RECORD"), "");
    site.sh(&format!(
        "cd {}/wheel; /usr/bin/python3 -m zipfile -c ../tiny-1-py3-none-any.whl *",
        served.display()
    ));
    let index = Files::serve(served);

    // The name leads nowhere, except through this proxy.
    let (listener, target) = (std::net::TcpListener::bind("127.0.0.1:0").unwrap(), index.address);
    site.set_env("HTTP_PROXY", format!("http://name:word@{}", listener.local_addr().unwrap()));
    let asked = std::thread::spawn(move || {
        let (mut near, mut head) = (listener.accept().unwrap().0, Vec::new());
        while !head.ends_with(b"\r\n\r\n") {
            Read::by_ref(&mut near).take(1).read_to_end(&mut head).unwrap();
        }
        near.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        let far = TcpStream::connect(target).unwrap();
        let (mut from, mut to) = (near.try_clone().unwrap(), far.try_clone().unwrap());
        std::thread::spawn(move || std::io::copy(&mut from, &mut to));
        std::io::copy(&mut &far, &mut near).unwrap();
        String::from_utf8(head).unwrap()
    });
    let install = "/usr/bin/python3 -m venv ~/v && ~/v/bin/pip install -q --isolated --no-index --disable-pip-version-check \
                   http://index.packages.test/tiny-1-py3-none-any.whl && ~/v/bin/python -c 'import tiny; print(tiny.WORD)'";
    assert_holds(
        &site.script(&[install]).set("sandbox.allow_hosts", "*.packages.test").play()[0],
        "installed\n[exit code 0]",
    );
    let head = asked.join().unwrap();
    ["CONNECT index.packages.test:80 ", "Proxy-Authorization: Basic bmFtZTp3b3Jk"]
        .iter()
        .for_each(|part| assert_holds(&head, part));
}

#[test]
fn landlock_refuses_a_list_and_a_wrong_host_is_named() {
    let mut site = Site::new(Place::Native, [Answer::call("think", json!({"thought": "never"}))]);
    site.set("sandbox.mechanism", "landlock").set("sandbox.allow_hosts", "example.org");
    site.run(&[]).expect(1).says("cannot honour sandbox.allow_hosts");
    site.set("sandbox.allow_hosts", r#"["https://example.org"]"#)
        .run(&[])
        .expect(2)
        .says("is not a host such as pypi.org");
}
