//! Compiles `src/kafka/exchange.c` against the headers and settings of the librdkafka that rdkafka-sys has built.

use std::env;
use std::path::Path;

const SOURCE: &str = "src/kafka/exchange.c";

fn main() {
    let librdkafka = env::var("DEP_RDKAFKA_ROOT").expect("rdkafka-sys builds its own librdkafka");
    let headers = ["DEP_OPENSSL_INCLUDE", "DEP_Z_INCLUDE"].map(|name| env::var(name).expect("a vendored library"));
    println!("cargo::rerun-if-changed={SOURCE}");
    cc::Build::new()
        .file(SOURCE)
        // As system headers, so that their own warnings stay quiet.
        .flag("-isystem")
        .flag(Path::new(&librdkafka).join("src"))
        .includes(headers)
        .extra_warnings(false)
        .compile("exchange");
}
