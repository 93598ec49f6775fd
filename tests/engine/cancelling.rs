//! Cancelling ends a run in the middle of a single pair.

use std::sync::mpsc;
use std::time::Duration;

use susan_kernel::{Attribute, Device, Error, Graph, Kernel, Monitor, Product, Route, Series};

use crate::devices::tuned;

/// Lets the work get into its pair. If it has not, the test still holds and merely shows less.
const HEAD_START: Duration = Duration::from_millis(300);
/// Only a run that ignores the monitor takes this long: each of these would need an hour or more.
const GIVEN_UP: Duration = Duration::from_secs(120);

#[test]
fn on_every_route_that_iterates() {
    let path = |n: usize| Graph::from_edges(n, (1..n).map(|v| (v - 1, v))).unwrap();
    let long =
        Kernel::builder().device(Device::Cpu).lambda(0.1).min_length(100_000).normalize(true).max_length(100_000);
    let forced = |route| long.clone().tuning(tuned(|tuning| tuning.route = Some(route)));
    let plain = Kernel::builder().attribute(Attribute::None).normalize(true);
    for (builder, vertices) in [
        (forced(Route::Packed), 2000),
        // The threads share this pair.
        (forced(Route::Packed), 2500),
        (forced(Route::Sparse), 2000),
        (long.clone().device(Device::Reference), 2000),
        (plain.product(Product::Cartesian).series(Series::Exponential).lambda(1e5), 3000),
        (long.attribute(Attribute::None), 1_000_000),
    ] {
        let (monitor, (sender, receiver)) = (Monitor::new(), mpsc::channel());
        let fitted = builder.threads(2).build().unwrap().fit(&[path(vertices)]).unwrap().with_monitor(monitor.clone());
        std::thread::spawn(move || sender.send(fitted.gram().map(drop)));
        std::thread::sleep(HEAD_START);
        monitor.cancel();
        assert_eq!(receiver.recv_timeout(GIVEN_UP), Ok(Err(Error::Cancelled)));
    }
}
