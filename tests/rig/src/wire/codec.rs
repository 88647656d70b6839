//! Kafka's primitive types, in the old encoding and the "flexible" one.

pub type Uuid = [u8; 16];

#[derive(Default)]
pub struct Encoder {
    bytes: Vec<u8>,
    flexible: bool,
}

impl Encoder {
    pub fn flexible(mut self, flexible: bool) -> Self {
        self.flexible = flexible;
        self
    }

    pub fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes.extend_from_slice(bytes);
        self
    }

    pub fn i8(&mut self, value: i8) -> &mut Self {
        self.raw(&value.to_be_bytes())
    }

    pub fn i16(&mut self, value: i16) -> &mut Self {
        self.raw(&value.to_be_bytes())
    }

    pub fn i32(&mut self, value: i32) -> &mut Self {
        self.raw(&value.to_be_bytes())
    }

    pub fn i64(&mut self, value: i64) -> &mut Self {
        self.raw(&value.to_be_bytes())
    }

    fn unsigned_varint(&mut self, mut value: u64) -> &mut Self {
        while value >= 0x80 {
            self.bytes.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.raw(&[value as u8])
    }

    /// The zigzag form, used inside records.
    pub fn varint(&mut self, value: i64) -> &mut Self {
        self.unsigned_varint(((value << 1) ^ (value >> 63)) as u64)
    }

    /// The length of an array or of bytes; -1 is null.
    pub fn length(&mut self, length: i32) -> &mut Self {
        if self.flexible { self.unsigned_varint((length + 1) as u64) } else { self.i32(length) }
    }

    pub fn string(&mut self, text: &str) -> &mut Self {
        self.nullable(Some(text))
    }

    pub fn nullable(&mut self, text: Option<&str>) -> &mut Self {
        let length = text.map_or(-1, |text| text.len() as i32);
        if self.flexible { self.length(length) } else { self.i16(length as i16) }.raw(text.unwrap_or("").as_bytes())
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.length(bytes.len() as i32).raw(bytes)
    }

    /// An array of plain values.
    pub fn array<T>(
        &mut self,
        items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        mut write: impl FnMut(&mut Self, T) -> &mut Self,
    ) -> &mut Self {
        let items = items.into_iter();
        self.length(items.len() as i32);
        items.fold(self, |encoder, item| write(encoder, item))
    }

    /// An array of structures, each of which ends in its tagged fields.
    pub fn structs<T>(
        &mut self,
        items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        mut write: impl FnMut(&mut Self, T) -> &mut Self,
    ) -> &mut Self {
        self.array(items, |encoder, item| write(encoder, item).tags())
    }

    pub fn tags(&mut self) -> &mut Self {
        if self.flexible { self.unsigned_varint(0) } else { self }
    }

    pub fn finish(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.bytes)
    }
}

/// Panics on bytes that end too soon: they come from a real broker, so the mistake would be ours.
pub struct Decoder {
    bytes: Vec<u8>,
    position: usize,
    flexible: bool,
}

impl Decoder {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { bytes, position: 0, flexible: false }
    }

    pub fn flexible(mut self, flexible: bool) -> Self {
        self.flexible = flexible;
        self
    }

    pub fn rest(&self) -> &[u8] {
        &self.bytes[self.position..]
    }

    fn take(&mut self, count: usize) -> &[u8] {
        self.position += count;
        &self.bytes[self.position - count..self.position]
    }

    fn fixed<const N: usize>(&mut self) -> [u8; N] {
        self.take(N).try_into().expect("as many bytes as were asked for")
    }

    pub fn i8(&mut self) -> i8 {
        i8::from_be_bytes(self.fixed())
    }

    pub fn i16(&mut self) -> i16 {
        i16::from_be_bytes(self.fixed())
    }

    pub fn i32(&mut self) -> i32 {
        i32::from_be_bytes(self.fixed())
    }

    pub fn i64(&mut self) -> i64 {
        i64::from_be_bytes(self.fixed())
    }

    pub fn uuid(&mut self) -> Uuid {
        self.fixed()
    }

    fn unsigned_varint(&mut self) -> usize {
        let [byte] = self.fixed();
        usize::from(byte & 0x7f) | if byte < 0x80 { 0 } else { self.unsigned_varint() << 7 }
    }

    /// Null reads as empty, here and for strings: no scene needs to tell them apart.
    fn length(&mut self) -> usize {
        if self.flexible { self.unsigned_varint().saturating_sub(1) } else { self.i32().max(0) as usize }
    }

    pub fn string(&mut self) -> String {
        let length = if self.flexible { self.length() } else { self.i16().max(0) as usize };
        String::from_utf8_lossy(self.take(length)).into_owned()
    }

    pub fn array<T>(&mut self, mut read: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.length()).map(|_| read(self)).collect()
    }

    pub fn structs<T>(&mut self, mut read: impl FnMut(&mut Self) -> T) -> Vec<T> {
        self.array(|decoder| {
            let item = read(decoder);
            decoder.tags();
            item
        })
    }

    pub fn tags(&mut self) {
        for _ in 0..if self.flexible { self.unsigned_varint() } else { 0 } {
            let (_tag, size) = (self.unsigned_varint(), self.unsigned_varint());
            self.take(size);
        }
    }
}
