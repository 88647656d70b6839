//! Compiles `src/kafka/exchange.c` against the headers and settings of the librdkafka that rdkafka-sys has built.

use std::env;
use std::path::Path;

const SOURCE: &str = "src/kafka/exchange.c";

fn main() {
    let librdkafka = env::var("DEP_RDKAFKA_ROOT").expect("rdkafka-sys builds its own librdkafka");
    let openssl = env::var("DEP_OPENSSL_INCLUDE").expect("openssl-sys names its headers");
    println!("cargo::rerun-if-changed={SOURCE}");
    cc::Build::new()
        .file(SOURCE)
        .include(Path::new(&librdkafka).join("src"))
        .include(openssl)
        .extra_warnings(false)
        .compile("exchange");
}
