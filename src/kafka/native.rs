//! Ownership of librdkafka's C objects, and the bridge from its event queue to futures.
#![expect(unsafe_code, reason = "rdkafka wraps none of the admin calls that lagtop needs")]

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use std::{ptr, slice, thread};

use foldhash::HashMap;
use rdkafka::bindings as rd;
use rdkafka::consumer::Consumer;
use tokio::sync::oneshot;

use super::handle::{Client, Handle};
use super::{Result, cause};
use crate::observation::{BrokerId, Cause};

/// A C object and the function that frees it.
pub struct Owned<T> {
    pub ptr: *mut T,
    destroy: unsafe extern "C" fn(*mut T),
}

impl<T> Owned<T> {
    /// # Safety
    /// `ptr` is null or owned by the caller, and `destroy` frees it.
    pub unsafe fn new(ptr: *mut T, destroy: unsafe extern "C" fn(*mut T)) -> Self {
        Self { ptr, destroy }
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if !self.ptr.is_null() {
            // SAFETY: the contract of `new`; this is the only place that frees it.
            unsafe { (self.destroy)(self.ptr) }
        }
    }
}

/// # Safety
/// `text` is null or a C string that outlives the result.
pub unsafe fn text<'a>(text: *const c_char) -> Cow<'a, str> {
    // SAFETY: the caller's promise.
    if text.is_null() { "".into() } else { unsafe { CStr::from_ptr(text) }.to_string_lossy() }
}

/// # Safety
/// `first` is null or points to `count` items that outlive the result.
pub unsafe fn items<'a, T>(first: *const T, count: impl TryInto<usize>) -> &'a [T] {
    // SAFETY: the caller's promise.
    if first.is_null() { &[] } else { unsafe { slice::from_raw_parts(first, count.try_into().unwrap_or(0)) } }
}

/// # Safety
/// `owner` is alive and outlives the result, and `get` is its accessor for an array.
pub unsafe fn array<'a, O, T>(owner: *const O, get: unsafe extern "C" fn(*const O, *mut usize) -> *mut T) -> &'a [T] {
    let mut count = 0;
    // SAFETY: the caller's promise; the accessor sets `count`.
    unsafe { items(get(owner, &raw mut count), count) }
}

// Brokers can send error codes that the bindings' enum lacks, and holding such a value as that enum is undefined
// behaviour. So wherever a broker's code can appear, it is taken as the plain integer that it is.
unsafe extern "C" {
    fn rd_kafka_error_code(error: *const rd::rd_kafka_error_t) -> c_int;
    fn rd_kafka_event_error(event: *mut rd::rd_kafka_event_t) -> c_int;
    pub fn rd_kafka_ConfigResource_error(resource: *const rd::rd_kafka_ConfigResource_t) -> c_int;
    pub fn rd_kafka_list_groups(
        client: *mut rd::rd_kafka_t,
        group: *const c_char,
        list: *mut *const rd::rd_kafka_group_list,
        timeout_ms: c_int,
    ) -> c_int;
    pub fn rd_kafka_metadata(
        client: *mut rd::rd_kafka_t,
        all_topics: c_int,
        only: *mut rd::rd_kafka_topic_t,
        answer: *mut *const rd::rd_kafka_metadata,
        timeout_ms: c_int,
    ) -> c_int;
}

/// # Safety
/// `field` points into a live C object.
pub unsafe fn code(field: *const rd::rd_kafka_resp_err_t) -> c_int {
    // SAFETY: the caller's promise; the enum is represented as an `i32`.
    unsafe { field.cast::<c_int>().read() }
}

pub fn check(code: c_int) -> Result<()> {
    match rd::rd_kafka_resp_err_t::try_from(code) {
        _ if code == 0 => Ok(()),
        Ok(known) => Err(cause(known.into())),
        Err(_) => Err(Cause::Kafka(format!("error code {code}").as_str().into())),
    }
}

/// # Safety
/// `error` is null or alive.
pub unsafe fn check_object(error: *const rd::rd_kafka_error_t) -> Result<()> {
    // SAFETY: the caller's promise.
    if error.is_null() { Ok(()) } else { check(unsafe { rd_kafka_error_code(error) }) }
}

/// A name with a NUL in it cannot have come through librdkafka, nor be passed to it.
pub fn c_string(name: &str) -> CString {
    CString::new(name).unwrap_or_default()
}

pub fn raw(client: &Client) -> *mut rd::rd_kafka_t {
    client.client().native_ptr()
}

pub fn add_brokers(client: &Client, list: &str) {
    // SAFETY: the client is alive, and librdkafka copies the list.
    unsafe { rd::rd_kafka_brokers_add(raw(client), c_string(list).as_ptr()) };
}

type Waiter = Box<dyn FnOnce(*mut rd::rd_kafka_event_t) + Send>;

/// The queue on which admin calls are answered, and who waits for each answer.
pub struct Replies {
    queue: *mut rd::rd_kafka_queue_t,
    next_ticket: AtomicUsize,
    waiting: Mutex<HashMap<usize, Waiter>>,
}

// SAFETY: librdkafka's queues are thread-safe, and this one is never destroyed.
unsafe impl Sync for Replies {}

impl Replies {
    pub fn serve(client: &'static Client) -> &'static Self {
        // SAFETY: the client lives for ever.
        let queue = unsafe { rd::rd_kafka_queue_new(raw(client)) };
        let replies: &Self = Box::leak(Box::new(Self { queue, next_ticket: 1.into(), waiting: Mutex::default() }));
        thread::spawn(move || {
            loop {
                replies.deliver_next();
            }
        });
        replies
    }

    fn deliver_next(&self) {
        // SAFETY: the queue lives for ever, and a polled event is ours to destroy.
        let event = unsafe { Owned::new(rd::rd_kafka_queue_poll(self.queue, -1), rd::rd_kafka_event_destroy) };
        if event.ptr.is_null() {
            return;
        }
        // SAFETY: the event is alive. Its opaque is our ticket number, and is never dereferenced.
        let ticket = unsafe { rd::rd_kafka_event_opaque(event.ptr) }.addr();
        let waiter = self.waiting.lock().unwrap_or_else(PoisonError::into_inner).remove(&ticket);
        if let Some(waiter) = waiter {
            waiter(event.ptr);
        }
    }
}

/// What an admin function needs besides its own arguments. All three are alive while it is being called.
pub struct Request {
    pub client: *mut rd::rd_kafka_t,
    pub options: *mut rd::rd_kafka_AdminOptions_t,
    pub queue: *mut rd::rd_kafka_queue_t,
}

impl Handle {
    /// Sends at once. `read` is given the live, error-free result event of the call that `send` made.
    pub(super) fn call<T, S, R>(&self, broker: Option<BrokerId>, send: S, read: R) -> oneshot::Receiver<Result<T>>
    where
        T: Send + 'static,
        S: FnOnce(&Request),
        R: FnOnce(*mut rd::rd_kafka_event_t) -> Result<T> + Send + 'static,
    {
        let (answer, answered) = oneshot::channel();
        let answer = self.client.context().faults.watch(broker, answer);
        let waiter: Waiter = Box::new(move |event| {
            // SAFETY: `deliver_next` keeps the event alive during this call.
            let result = check(unsafe { rd_kafka_event_error(event) }).and_then(|()| read(event));
            answer(result);
        });
        let ticket = self.replies.next_ticket.fetch_add(1, Ordering::Relaxed);
        self.replies.waiting.lock().unwrap_or_else(PoisonError::into_inner).insert(ticket, waiter);

        let client = raw(self.client);
        let timeout = self.timeout.min(Duration::from_hours(1)).as_millis() as i32;
        let mut complaint = [0; 128];
        // SAFETY: the client lives for ever, the options are ours, and `complaint` has the size given.
        // The setters fail only on values outside ranges that these are inside.
        let options = unsafe {
            let any = rd::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_ANY;
            let options = Owned::new(rd::rd_kafka_AdminOptions_new(client, any), rd::rd_kafka_AdminOptions_destroy);
            rd::rd_kafka_AdminOptions_set_request_timeout(
                options.ptr,
                timeout,
                complaint.as_mut_ptr(),
                complaint.len(),
            );
            rd::rd_kafka_AdminOptions_set_opaque(options.ptr, ptr::without_provenance_mut::<c_void>(ticket));
            if let Some(BrokerId(id)) = broker {
                rd::rd_kafka_AdminOptions_set_broker(options.ptr, id, complaint.as_mut_ptr(), complaint.len());
            }
            options
        };
        send(&Request { client, options: options.ptr, queue: self.replies.queue });
        answered
    }
}

pub async fn answer<T>(answered: oneshot::Receiver<Result<T>>) -> Result<T> {
    answered.await.unwrap_or(Err(Cause::Exited))
}
