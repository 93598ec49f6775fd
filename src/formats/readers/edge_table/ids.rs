//! Numbers for ids of any spelling.

use std::collections::HashMap;

/// Numbers names in the order in which they first appear.
#[derive(Default)]
pub(super) struct Names {
    pub list: Vec<Box<[u8]>>,
    numbers: HashMap<Box<[u8]>, usize, rustc_hash::FxBuildHasher>,
    latest: usize,
}

impl Names {
    #[inline]
    pub fn number(&mut self, name: &[u8]) -> usize {
        if self.list.get(self.latest).is_none_or(|latest| **latest != *name) {
            self.latest = self.numbers.get(name).copied().unwrap_or_else(|| {
                self.numbers.insert(name.into(), self.list.len());
                self.list.push(name.into());
                self.list.len() - 1
            });
        }
        self.latest
    }
}

/// A vertex's id. One of up to seven bytes is held in place behind a marking 1, which saves a look-up.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct VertexId(u64);

/// Marks the number of a longer id.
const LONG: u64 = 1 << 63;

impl VertexId {
    #[inline]
    pub fn new(id: &[u8], long: &mut Names) -> Self {
        match id.len() {
            0..8 => Self(id.iter().fold(1, |packed, &byte| packed << 8 | u64::from(byte))),
            _ => Self(LONG | long.number(id) as u64),
        }
    }

    pub fn spelling(self, long: &Names) -> Vec<u8> {
        match self.0 & LONG {
            0 => self.0.to_be_bytes().into_iter().skip_while(|&byte| byte == 0).skip(1).collect(),
            _ => long.list[(self.0 ^ LONG) as usize].to_vec(),
        }
    }
}
