//! Connections to a service are used again, and one that the service has closed costs no call.

use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use crate::support::{Client, Scratch, notes_description, within};

const ANSWER: &str = "HTTP/1.1 200 OK\r\ncontent-length: 4\r\n\r\ndone";

async fn serve() -> (TcpListener, Client) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let command =
        Scratch::new().write_json("api.json", &notes_description()).tollbridge(["api.json", "--base-url", &url]);
    (listener, command.stdio().open().await)
}

async fn accept(listener: &TcpListener) -> TcpStream {
    listener.accept().await.unwrap().0
}

/// Calls a tool that sends no body, and answers it on the connection that `connection` gives.
async fn exchange(
    client: &mut Client,
    tool: &str,
    connection: impl Future<Output = TcpStream>,
    answer: &str,
) -> TcpStream {
    let call = client.start_call(tool, json!({"id": "1"})).await;
    let mut reader = BufReader::new(within("a connection", connection).await);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        assert_ne!(within("the request", reader.read_line(&mut head)).await.unwrap(), 0);
    }
    assert!(head.contains(" /notes/1 HTTP/1.1\r\n"), "{head}");
    reader.write_all(answer.as_bytes()).await.unwrap();
    assert_eq!(client.finish_call(call).await.ok(), "done");
    reader.into_inner()
}

#[tokio::test]
async fn a_connection_is_used_again_until_the_service_closes_it() {
    let (listener, mut client) = serve().await;
    let first = exchange(&mut client, "get_note", accept(&listener), ANSWER).await;
    let mut same = exchange(&mut client, "get_note", async { first }, ANSWER).await;
    same.shutdown().await.unwrap();
    assert_eq!(within("the other side to close", same.read(&mut [0])).await.unwrap(), 0);
    exchange(&mut client, "get_note", accept(&listener), ANSWER).await;
}

#[tokio::test]
async fn a_write_takes_no_connection_that_has_been_idle() {
    let (listener, mut client) = serve().await;
    let of_reads = exchange(&mut client, "get_note", accept(&listener), ANSWER).await;
    let mut of_writes = exchange(&mut client, "delete_note", accept(&listener), ANSWER).await;
    assert_eq!(within("the idle connection to be given up", of_writes.read(&mut [0])).await.unwrap(), 0);
    exchange(&mut client, "delete_note", accept(&listener), ANSWER).await;
    exchange(&mut client, "get_note", async { of_reads }, ANSWER).await;
}

#[tokio::test]
async fn a_reply_may_have_folded_headers_and_hundreds_of_them() {
    for headers in
        ["x-policy: a;\r\n\tb\r\n".to_owned(), "x-spaced : a\r\n".to_owned(), "set-cookie: a=b\r\n".repeat(400)]
    {
        let (listener, mut client) = serve().await;
        let answer = ANSWER.replace("content-length", &format!("{headers}content-length"));
        exchange(&mut client, "get_note", accept(&listener), &answer).await;
    }
}
