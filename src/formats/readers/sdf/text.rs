//! What the parser of molecules would refuse or pass over, found in the text of a record.

use std::borrow::Cow;

/// The title, the program, a comment and the counts.
pub(super) const HEADER_LINES: usize = 4;
const END: &[u8] = b"M  END";
const V30: &str = "M  V30 ";
/// The parser has no bond of order 0, so one is given to it as a coordinate bond, whose type this is.
const COORDINATE: u8 = b'9';

/// What is wrong, and in which line of the record, from 0.
pub(super) type Flaw = (usize, String);

pub(super) fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    text.split_inclusive(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_end)
}

/// A record as the parser takes it, with as many lines.
pub(super) struct Mended<'a> {
    pub text: Cow<'a, [u8]>,
    /// The places of the bonds of order 0.
    pub zero_bonds: Vec<usize>,
}

impl<'a> Mended<'a> {
    pub fn of(text: &'a [u8]) -> Result<Self, Flaw> {
        let mut mended = Self { text: text.into(), zero_bonds: Vec::new() };
        match lines(text).nth(HEADER_LINES - 1) {
            Some(counts) if counts.windows(5).any(|word| word == b"V3000") => mended.v3000(text)?,
            Some(counts) => mended.v2000(text, counts),
            None => {}
        }
        Ok(mended)
    }

    fn v2000(&mut self, text: &[u8], counts: &[u8]) {
        let count = |at: usize| str::from_utf8(counts.get(at..at + 3)?).ok()?.trim().parse::<usize>().ok();
        let Some((atoms, bonds)) = count(0).zip(count(3)) else { return };
        for (bond, (start, line)) in with_starts(text).skip(HEADER_LINES + atoms).take(bonds).enumerate() {
            if line.get(6..9) == Some(b"  0") {
                self.text.to_mut()[start + 8] = COORDINATE;
                self.zero_bonds.push(bond);
            }
        }
    }

    fn v3000(&mut self, text: &[u8]) -> Result<(), Flaw> {
        let (count, mut statement, mut first) = (lines(text).count(), String::new(), 0);
        let (mut block, mut bond) = (String::new(), 0);
        for (line, (start, own)) in
            with_starts(text).enumerate().skip(HEADER_LINES).take_while(|(_, (_, own))| !own.starts_with(END))
        {
            let own = String::from_utf8_lossy(own.trim_ascii_end());
            if statement.is_empty() {
                first = start;
            }
            statement.push_str(own.strip_prefix(V30).unwrap_or(&own));
            // A final hyphen continues the statement on the next line.
            if statement.ends_with('-') {
                statement.pop();
                continue;
            }
            let words: Vec<&str> = statement.split_whitespace().collect();
            // The parser sets memory aside for as many bonds as a record claims.
            let mut counts = words.iter().filter_map(|word| word.parse::<usize>().ok());
            if let Some(claimed) =
                statement.contains("COUNTS").then(|| counts.find(|&claimed| claimed > count)).flatten()
            {
                return Err((line, format!("has the count {claimed} in a record of {count} lines; correct it")));
            }
            // Where a word of the statement's first line begins in the text.
            let place = |word: &str| first + V30.len() + (word.as_ptr().addr() - statement.as_ptr().addr());
            let stands = |word: &str| text.get(place(word)..).is_some_and(|rest| rest.starts_with(word.as_bytes()));
            match (block.as_str(), &words[..]) {
                (_, ["BEGIN", name, ..]) => block = (*name).into(),
                (_, ["END", ..]) => block.clear(),
                ("ATOM", _) if words.iter().any(|word| word.starts_with("CLASS=")) => {
                    let problem =
                        "its atoms are residues that stand for templates; expand them to atoms, and export it again";
                    return Err((line, problem.into()));
                }
                // The parser splits at spaces, even within an atom list.
                ("ATOM", [_, not @ ("NOT" | "\"NOT"), list, ..]) if stands(list) => {
                    self.text.to_mut()[place(not) + not.len()..place(list)].fill(b'_');
                }
                ("BOND", [_, order, ..]) => {
                    if *order == "0" && stands(order) {
                        self.text.to_mut()[place(order)] = COORDINATE;
                        self.zero_bonds.push(bond);
                    }
                    bond += 1;
                }
                _ => {}
            }
            statement.clear();
        }
        Ok(())
    }
}

fn with_starts(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    text.split_inclusive(|&byte| byte == b'\n').scan(0, |end, line| {
        *end += line.len();
        Some((*end - line.len(), line))
    })
}

/// The parser passes over lines that it does not expect, which would lose whole molecules. An `M  END` belongs to a
/// data item if no blank line has ended that, or if the item's value begins as a molecule does.
pub(super) fn expect_one_molecule(text: &[u8]) -> Result<(), Flaw> {
    let mut lines = lines(text).enumerate();
    if !lines.any(|(_, line)| line.starts_with(END)) {
        return Err((0, "the molecule has no line \"M  END\"; is the file cut short?".into()));
    }
    let (mut item, mut is_open, mut holds_molecule) = (None, false, false);
    for (number, line) in lines {
        if line.starts_with(b">") && line.contains(&b'<') {
            (item, is_open, holds_molecule) = (Some(number), true, false);
        } else if line.starts_with(END) && !is_open && !std::mem::take(&mut holds_molecule) {
            return Err((number, "ends a second molecule; put $$$$ between the two".into()));
        }
        is_open &= !line.is_empty();
        holds_molecule |=
            item.is_some_and(|item| number == item + HEADER_LINES) && line.get(..6).is_some_and(is_numbers);
    }
    Ok(())
}

pub(super) fn is_numbers(line: &[u8]) -> bool {
    line.iter().any(u8::is_ascii_digit) && line.iter().all(|byte| b" 0123456789".contains(byte))
}

/// Each atom of a V2000 record that stands for a list of elements, with the list as V3000 writes it.
pub(super) fn atom_lists(text: &[u8]) -> impl Iterator<Item = (usize, String)> {
    lines(text).take_while(|line| !line.starts_with(END)).filter_map(|line| {
        let line = str::from_utf8(line.strip_prefix(b"M  ALS ")?).ok()?;
        let atom = line.get(..3)?.trim().parse::<usize>().ok()?.checked_sub(1)?;
        let mut words = line.get(6..)?.split_whitespace();
        let not = if words.next()? == "T" { "NOT" } else { "" };
        Some((atom, format!("{not}[{}]", words.collect::<Vec<_>>().join(","))))
    })
}
