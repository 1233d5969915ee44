use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use undrift_access::http::{Http, Request, Transport};
use undrift_core::gap::GapCode;
use undrift_lab::http::{ClosedPort, Reply, Response, Server};

fn get(url: &str) -> Request {
    Request::get(url.parse().unwrap())
}

#[tokio::test]
async fn a_passing_failure_is_tried_again_and_a_lasting_one_is_not() {
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&calls);
    let server = Server::start(move |_| match counter.fetch_add(1, Ordering::SeqCst) {
        0 => Response::new(503, ""),
        1 => Response::new(400, r#"{"__type":"a#ThrottlingException"}"#),
        _ => {
            Response::new(403, "<Error><Code>AccessDenied</Code><Message>hunter2</Message></Error>")
        }
    })
    .unwrap();
    let reply = Http::default().send(&Transport::default(), &get(&server.url())).await.unwrap();
    assert_eq!(reply.problem("read", "grant it").cause, "cannot read: AccessDenied (HTTP 403)");
    assert_eq!(calls.load(Ordering::SeqCst), 3);
}

#[tokio::test]
async fn each_way_to_fail_has_its_code_and_shows_no_url() {
    let closed = ClosedPort::reserve().unwrap();
    let limited =
        Server::start(|_| Response::new(429, "").with_header("Retry-After", "9999")).unwrap();
    let silent = Server::start(|_| Reply::Hang).unwrap();
    let looping = Server::start(|_| Response::new(302, "").with_header("Location", "/")).unwrap();
    for (url, seconds, code) in [
        (closed.url(), 60, GapCode::Unreachable),
        (limited.url(), 60, GapCode::Throttled),
        (silent.url(), 0, GapCode::Timeout),
        (looping.url(), 60, GapCode::ReadFailed),
    ] {
        let request = get(&format!("{url}/?sig=hunter2")).within(Duration::from_secs(seconds));
        let problem = Http::default().follow(&Transport::default(), &request).await.err().unwrap();
        assert_eq!(problem.code, code);
        assert!(!problem.cause.contains("hunter2"), "{problem}");
    }
}

#[tokio::test]
async fn headers_do_not_follow_a_redirect_to_another_origin() {
    let echo =
        Server::start(|request| Response::new(200, request.header("x-token").unwrap_or("none")))
            .unwrap();
    let target = echo.url();
    let first =
        Server::start(move |_| Response::new(307, "").with_header("Location", &target)).unwrap();
    let request = get(&first.url()).header("x-token", "secret");
    assert_eq!(
        Http::default().follow(&Transport::default(), &request).await.unwrap().body,
        b"none"
    );
}

#[tokio::test]
async fn a_proxy_is_used_for_all_but_loopback() {
    let echo = Server::start(|request| Response::new(200, request.target.clone())).unwrap();
    let transport = Transport { http_proxy: Some(echo.url().into()), ..Transport::default() };
    for (url, target) in [("http://state.invalid/a", "http://state.invalid/a"), (&echo.url(), "/")]
    {
        assert_eq!(
            Http::default().send(&transport, &get(url)).await.unwrap().body,
            target.as_bytes()
        );
    }
}
