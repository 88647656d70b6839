//! Ownership of librdkafka's C objects, and its error codes.
#![expect(unsafe_code, reason = "rdkafka's safe wrappers hide what lagtop needs")]

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_char, c_int};
use std::slice;

use rdkafka::bindings as rd;
use rdkafka::consumer::Consumer;

use super::handle::Client;
use super::{Result, cause};
use crate::observation::Cause;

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

// Brokers can send error codes that the bindings' enum lacks, and holding such a value as that enum is undefined
// behaviour. So wherever a broker's code can appear, it is taken as the plain integer that it is.
unsafe extern "C" {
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
