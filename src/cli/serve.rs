//! `lagtop serve`. A scrape is answered from the last assessment, and costs the cluster nothing.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;

use anyhow::anyhow;
use tiny_http::{Header, Method, Response, Server};

use super::record::Troubles;
use super::watch::{SourceArgs, Watch};
use crate::config::Settings;
use crate::report::prometheus;

/// Answers that are still being sent. A scraper that never reads must not be able to use up memory.
const MOST_ANSWERS: usize = 16;

#[derive(clap::Args)]
pub struct Args {
    /// Where to listen; use 0.0.0.0:9465 to let other hosts scrape
    #[arg(long, value_name = "ADDRESS:PORT", default_value = "127.0.0.1:9465")]
    listen: SocketAddr,
    /// Add a series for each partition
    #[arg(long)]
    partitions: bool,
    /// Also record to this new file
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
}

pub fn run(settings: &Settings, args: &Args) -> anyhow::Result<u8> {
    let server = Server::http(args.listen)
        .map_err(|error| anyhow!("cannot listen on {}: {error}; choose another --listen", args.listen))?;
    let mut watch = Watch::start(settings, &SourceArgs { record: args.record.clone(), ..SourceArgs::default() })?;
    watch.stop_on_signals()?;
    super::tell(&format!("serving http://{}/metrics", server.server_addr()));
    let (mut troubles, sending) = (Troubles::default(), Arc::new(()));
    while watch.step()? {
        troubles.tell(&mut watch);
        let Some(request) = server.try_recv()? else { continue };
        let mut body = Vec::new();
        let status = match (request.method(), request.url().split('?').next()) {
            _ if Arc::strong_count(&sending) > MOST_ANSWERS => 503,
            (Method::Get | Method::Head, Some("/metrics")) => {
                prometheus::write(&watch.report(), watch.now(), args.partitions, &mut body).map(|()| 200)?
            }
            _ => {
                body.extend(b"lagtop serves GET /metrics\n");
                404
            }
        };
        let kind = Header::from_bytes("Content-Type", "text/plain; version=0.0.4; charset=utf-8").expect("it is ASCII");
        let ticket = sending.clone();
        thread::spawn(move || {
            // A scraper that has hung up will ask again.
            let _ = request.respond(
                Response::from_data(body).with_status_code(status).with_header(kind).with_chunked_threshold(usize::MAX),
            );
            drop(ticket);
        });
    }
    watch.finish().map(|()| 0)
}
