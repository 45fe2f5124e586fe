// One thread waits for a Mutex while the other sleeps with it.
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

static TILL: Mutex<u64> = Mutex::new(0);

#[inline(never)]
#[no_mangle]
fn pay() -> f64 {
    let start = Instant::now();
    *TILL.lock().unwrap() += 1;
    start.elapsed().as_secs_f64()
}

#[inline(never)]
#[no_mangle]
fn count_coins(coins: &mut u64) {
    thread::sleep(Duration::from_millis(400));
    *coins += 1;
}

fn main() {
    let mut till = TILL.lock().unwrap();
    let customer = thread::spawn(pay);
    count_coins(&mut till);
    drop(till);
    println!("waited_s {:.6}", customer.join().unwrap());
}
