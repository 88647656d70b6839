//! lagtop beside franz-go's kadm.Lag and Kafka's own tool, on three real brokers 20 ms away.
//!
//! `cargo bench --bench cluster [-- PART...]`, with the parts `peers`, `watch`, `soak`, `sizes` and `shapes`. Needs Go.

#[path = "../measure.rs"]
mod measure;

mod peers;
mod scene;
mod sizes;
mod watch;

use measure::wanted;
use scene::Scene;

fn main() {
    if ["peers", "watch", "soak"].into_iter().any(wanted) {
        let mut scene = Scene::with_fleet(10_000, 1000);
        if wanted("peers") {
            peers::one_group(&scene);
            peers::all_groups(&scene);
        }
        if wanted("watch") || wanted("soak") {
            watch::one_group(&scene);
            watch::busy_cluster(&mut scene, if wanted("soak") { 20 } else { 5 });
        }
    }
    if wanted("sizes") {
        sizes::commands();
    }
    if wanted("shapes") {
        sizes::shapes();
    }
}
