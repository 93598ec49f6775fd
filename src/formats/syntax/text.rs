//! A stream of text in blocks of whole lines.

use std::io::{self, BufRead, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::formats::error::{FileError, Result};
use crate::formats::limits::MAX_LINE_BYTES;
use crate::formats::room::Room;

const BLOCK_BYTES: usize = 1 << 17;
/// The most that any reader keeps for a byte of text: a line of two bytes can cost a name and a message.
const EXPANSION: usize = 128;

/// Every line ends in one line feed, whatever the file has. A byte-order mark chooses UTF-16, and is removed.
pub(crate) struct Text<'a> {
    pub file: &'a str,
    reader: Box<dyn Read + 'a>,
    /// `None` for a block that has been claimed already.
    room: Option<&'a Room>,
    /// Whether it is taken whole, and not parsed by the line.
    whole: bool,
    block: Vec<u8>,
    consumed: usize,
    /// The start of the line after the block.
    unfinished: Vec<u8>,
}

impl<'a> Text<'a> {
    pub fn new(file: &'a str, bytes: &'a mut dyn Read, room: &'a Room) -> Self {
        Self::of_reader(
            file,
            Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)),
            Some(room),
        )
    }

    /// A block that another `Text` gave.
    pub fn of_lines(file: &'a str, block: &[u8]) -> Self {
        Self { block: block.into(), ..Self::of_reader(file, Box::new(io::empty()), None) }
    }

    fn of_reader(file: &'a str, reader: Box<dyn Read + 'a>, room: Option<&'a Room>) -> Self {
        Self { file, reader, room, whole: false, block: Vec::new(), consumed: 0, unfinished: Vec::new() }
    }

    /// Moves the lines that come next into `block`, which is empty at the end.
    pub fn take_block(&mut self, block: &mut Vec<u8>) -> Result<()> {
        self.peek()?;
        std::mem::swap(block, &mut self.block);
        block.drain(..self.consumed);
        self.consumed = self.block.len();
        Ok(())
    }

    /// The lines that come next, without consuming them. Empty at the end.
    pub fn peek(&mut self) -> Result<&[u8]> {
        let file = self.file;
        self.fill_buf().map_err(|error| FileError::unreadable(file, error))
    }

    /// Whether a read has come back empty. Before the first read it says nothing.
    pub fn has_ended(&self) -> bool {
        self.block.is_empty()
    }

    /// Visits every line with its number, and without its end.
    pub fn each_line(mut self, mut visit: impl FnMut(usize, &[u8]) -> Result<()>) -> Result<()> {
        let mut numbers = 1..;
        while let [lines @ .., _] = self.peek()? {
            lines.split(|&byte| byte == b'\n').zip(&mut numbers).try_for_each(|(line, number)| visit(number, line))?;
            self.consumed = self.block.len();
        }
        Ok(())
    }

    /// All that is left, in lines of any length.
    pub fn into_bytes(mut self) -> Result<Vec<u8>> {
        self.whole = true;
        let (mut bytes, mut block) = (Vec::new(), Vec::new());
        self.take_block(&mut bytes)?;
        loop {
            self.take_block(&mut block)?;
            if block.is_empty() {
                return Ok(bytes);
            }
            self.room.map_or(Ok(()), |room| room.reserve(&mut bytes, block.len()))?;
            bytes.extend_from_slice(&block);
        }
    }

    fn next_block(&mut self) -> io::Result<()> {
        self.consumed = 0;
        self.block.clear();
        self.block.append(&mut self.unfinished);
        loop {
            let searched = self.block.len().saturating_sub(1);
            // With one more byte for a last line's end.
            self.room
                .map_or(Ok(()), |room| room.reserve(&mut self.block, BLOCK_BYTES + 1))
                .map_err(io::Error::other)?;
            if self.reader.by_ref().take(BLOCK_BYTES as u64).read_to_end(&mut self.block)? < BLOCK_BYTES {
                self.block.extend(self.block.last().is_some_and(|&last| last != b'\n').then_some(b'\n'));
                break;
            }
            let ends_line = |pair: &[u8]| pair[0] == b'\n' || pair[0] == b'\r' && !b"\r\n".contains(&pair[1]);
            if let Some(end) = self.block[searched..].windows(2).rposition(ends_line) {
                self.unfinished.extend(self.block.drain(searched + end + 1..));
                break;
            }
            if !self.whole && self.block.len() > MAX_LINE_BYTES {
                let limit = MAX_LINE_BYTES >> 20;
                return Err(io::Error::other(format!("it has a line past the limit of {limit} MiB; is it text?")));
            }
        }
        if self.block.contains(&b'\r') {
            unify_line_ends(&mut self.block);
        }
        let by_line = self.room.filter(|_| !self.whole);
        by_line.map_or(Ok(()), |room| room.grow(self.block.len().saturating_mul(EXPANSION))).map_err(io::Error::other)
    }
}

/// Returns before a line feed belong to it, and any other return ends a line.
fn unify_line_ends(block: &mut Vec<u8>) {
    let (mut kept, mut returns) = (0, 0);
    for at in 0..block.len() {
        match block[at] {
            b'\r' => returns += 1,
            byte => {
                if returns > 0 && byte != b'\n' {
                    block[kept..kept + returns].fill(b'\n');
                    kept += returns;
                }
                block[kept] = byte;
                (kept, returns) = (kept + 1, 0);
            }
        }
    }
    block.truncate(kept);
    block.resize(kept + returns, b'\n');
}

impl Read for Text<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

impl BufRead for Text<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.consumed == self.block.len() {
            self.next_block()?;
        }
        Ok(&self.block[self.consumed..])
    }

    fn consume(&mut self, count: usize) {
        self.consumed += count;
    }
}
