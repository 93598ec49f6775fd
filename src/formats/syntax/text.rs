//! A stream of text in blocks of whole lines.

use std::io::{self, BufRead, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::formats::error::{FileError, Result};
use crate::formats::limits::MAX_LINE_BYTES;

const BLOCK_BYTES: usize = 1 << 17;

/// Every line ends in one line feed, whatever the file has. A byte-order mark chooses UTF-16, and is removed.
pub(crate) struct Text<'a> {
    pub file: &'a str,
    reader: Box<dyn Read + 'a>,
    longest_line: usize,
    block: Vec<u8>,
    consumed: usize,
    /// The start of the line after the block.
    unfinished: Vec<u8>,
}

impl<'a> Text<'a> {
    pub fn new(file: &'a str, bytes: &'a mut dyn Read) -> Self {
        Self::of_reader(
            file,
            Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)),
        )
    }

    /// A block that another `Text` gave.
    pub fn of_lines(file: &'a str, block: &[u8]) -> Self {
        Self { block: block.into(), ..Self::of_reader(file, Box::new(io::empty())) }
    }

    fn of_reader(file: &'a str, reader: Box<dyn Read + 'a>) -> Self {
        Self { file, reader, longest_line: MAX_LINE_BYTES, block: Vec::new(), consumed: 0, unfinished: Vec::new() }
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
        self.longest_line = usize::MAX;
        let mut bytes = Vec::new();
        self.read_to_end(&mut bytes).map(|_| bytes).map_err(|error| FileError::unreadable(self.file, error))
    }

    fn next_block(&mut self) -> io::Result<()> {
        self.consumed = 0;
        self.block.clear();
        self.block.append(&mut self.unfinished);
        loop {
            let searched = self.block.len().saturating_sub(1);
            if self.reader.by_ref().take(BLOCK_BYTES as u64).read_to_end(&mut self.block)? < BLOCK_BYTES {
                self.block.extend(self.block.last().is_some_and(|&last| last != b'\n').then_some(b'\n'));
                break;
            }
            let ends_line = |pair: &[u8]| pair[0] == b'\n' || pair[0] == b'\r' && !b"\r\n".contains(&pair[1]);
            if let Some(end) = self.block[searched..].windows(2).rposition(ends_line) {
                self.unfinished.extend(self.block.drain(searched + end + 1..));
                break;
            }
            if self.block.len() > self.longest_line {
                let limit = MAX_LINE_BYTES >> 20;
                return Err(io::Error::other(format!("it has a line past the limit of {limit} MiB; is it text?")));
            }
        }
        if self.block.contains(&b'\r') {
            unify_line_ends(&mut self.block);
        }
        Ok(())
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
