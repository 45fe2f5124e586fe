// Threads wait on condition variables that were notified 2 and 3 times before, as a mutex's and a
// rwlock's words would be. No lock is contended.
use std::sync::{Condvar, Mutex};
use std::thread;
use std::time::Duration;

static DONE: Mutex<bool> = Mutex::new(false);
static TWICE: Condvar = Condvar::new();
static THRICE: Condvar = Condvar::new();

fn main() {
    (0..2).for_each(|_| TWICE.notify_one());
    (0..3).for_each(|_| THRICE.notify_one());
    let plain = thread::spawn(|| drop(TWICE.wait_while(DONE.lock().unwrap(), |done| !*done)));
    let timed = thread::spawn(|| {
        let long = Duration::from_secs(60);
        drop(THRICE.wait_timeout_while(DONE.lock().unwrap(), long, |done| !*done))
    });
    thread::sleep(Duration::from_millis(300));
    *DONE.lock().unwrap() = true;
    TWICE.notify_all();
    THRICE.notify_all();
    plain.join().unwrap();
    timed.join().unwrap();
}
