//! A kernel expression as WGSL, with its derivatives. The numbers stay in a buffer, so tuning them compiles nothing.

use super::fields::Fields;
use crate::prepare::{Node, Owner};

/// What the functions for one kernel are written from.
pub(super) struct Functions<'a> {
    pub owner: Owner,
    pub fields: &'a Fields<'a>,
    /// The real that has the first node's number.
    pub first_number: usize,
    /// Which of the shares is the derivative by the first parameter, if they are wanted.
    pub first_share: Option<usize>,
}

impl Functions<'_> {
    fn name(&self) -> &str {
        if self.owner == Owner::Vertex { "vertex" } else { "edge" }
    }

    /// `at` is WGSL, and counts from the item's first word.
    fn word(&self, item: char, at: &str) -> String {
        match self.owner {
            Owner::Vertex => format!("words[{item}.at.x + {at}]"),
            Owner::Edge => format!("link_word({item}.at.x + {at})"),
        }
    }

    fn real(&self, item: char, at: &str) -> String {
        match self.owner {
            Owner::Vertex => format!("reals[{item}.at.y + {at}]"),
            Owner::Edge => format!("link_real({item}.at.y + {at})"),
        }
    }

    /// An edge's numbers are read before the loops over links.
    fn number(&self, node: usize) -> String {
        match self.owner {
            Owner::Vertex => format!("reals[{}].x", self.first_number + node),
            Owner::Edge => format!("edge_number_{node}"),
        }
    }

    /// Statements that give a node its value `v…`, and a leaf its derivative `s…` by its number.
    fn forward(&self, i: usize, node: &Node) -> String {
        let ([word, real], number) = (self.fields.places[i], self.number(i));
        let two_words = |item: char| [word, word + 1].map(|at| self.word(item, &format!("{at}u")));
        let ([a0, a1], [b0, b1]) = (two_words('a'), two_words('b'));
        let [a_steps, b_steps] = ['a', 'b'].map(|item| self.word(item, &format!("{word}u + k")));
        let [a, b] = ['a', 'b'].map(|item| self.real(item, &format!("{real}u + k")));
        let sum = |count: usize, term: String| {
            format!("var sum{i} = Quad();\nfor (var k = 0u; k < {count}u; k++) {{ {term}; }}\n")
        };
        let joined = |parts: &[usize], by: &str| Vec::from_iter(parts.iter().map(|part| format!("v{part}"))).join(by);
        match node {
            Node::Number(_) => format!("let v{i} = Quad({number});\nlet s{i} = Quad(1.0);\n"),
            Node::Delta { .. } => format!(
                "let differs{i} = differ({a0}, {a1}, {b0}[c], {b1}[c]);\n\
                 let v{i} = select(Quad(1.0), Quad({number}), differs{i});\n\
                 let s{i} = select(Quad(), Quad(1.0), differs{i});\n"
            ),
            Node::Lists { .. } => format!(
                "let equal{i} = overlaps(a.base, {a0}, {a1}, b.base, vec2({b0}[c], {b1}[c]));\n\
                 let v{i} = {number} + (1.0 - {number}) * equal{i};\nlet s{i} = 1.0 - equal{i};\n"
            ),
            Node::Rbf { at, .. } => {
                sum(at.len(), format!("let d = difference({a_steps}, {a}, {b_steps}[c], {b}[c]); sum{i} += d * d"))
                    + &format!("let v{i} = exp_of_negative(sum{i} * {number});\nlet s{i} = -sum{i} * v{i};\n")
            }
            Node::Linear { at } => sum(at.len(), format!("sum{i} += {a} * {b}[c]")) + &format!("let v{i} = sum{i};\n"),
            Node::Product(parts) => format!("let v{i} = {};\n", joined(parts, " * ")),
            Node::Sum(parts) => format!("let v{i} = {};\n", joined(parts, " + ")),
        }
    }

    /// Statements that pass the derivative `g…` of the whole by a node on to its parts.
    fn backward(i: usize, node: &Node) -> String {
        match node {
            Node::Sum(parts) => parts.iter().map(|part| format!("let g{part} = g{i};\n")).collect(),
            // The product of all other parts, from both ends: dividing by a part would fail where it is 0.
            Node::Product(parts) => {
                let before = parts.iter().map(|part| format!("let before{part} = run{i};\nrun{i} *= v{part};\n"));
                let after = parts
                    .iter()
                    .rev()
                    .map(|part| format!("let g{part} = before{part} * run{i};\nrun{i} *= v{part};\n"));
                format!(
                    "var run{i} = g{i};\n{}run{i} = Quad(1.0);\n{}",
                    String::from_iter(before),
                    String::from_iter(after)
                )
            }
            _ => String::new(),
        }
    }

    /// `…_kernel`, `add_…_slopes` and `share_…_slopes`, and for edges `read_edge_numbers`.
    pub fn text(&self) -> String {
        let (name, kernel) = (self.name(), &self.fields.kernel);
        let nodes = || kernel.nodes.iter().enumerate();
        let forward: String = nodes().map(|(i, node)| self.forward(i, node)).collect();
        let scaled = |value: &str| match (kernel.factor_at, format!("{}u", self.fields.size[1] - 1)) {
            (Some(_), at) => format!("{value} * ({} * {}[c])", self.real('a', &at), self.real('b', &at)),
            (None, _) => value.to_owned(),
        };
        let last = kernel.nodes.len().checked_sub(1);
        let value = last.map_or("Quad(1.0)".into(), |last| scaled(&format!("v{last}")));
        let mut text = format!("fn {name}_kernel(a: Item, b: Item, c: u32) -> Quad {{\n{forward}return {value};\n}}\n");

        let (mut add, mut share) = (String::new(), String::new());
        if let Some((first, last)) = self.first_share.zip(last) {
            add = format!("{forward}let g{last} = {};\n", scaled("weights"));
            add.extend(nodes().rev().map(|(i, node)| Self::backward(i, node)));
            for (at, i) in (first..).zip(&kernel.parameters) {
                text += &format!("var<private> slope_{at}: real;\n");
                add += &format!("slope_{at} += dot(g{i}, s{i});\n");
                share += &format!("shares[{}][{}] += slope_{at};\nslope_{at} = 0.0;\n", at / 4, at % 4);
            }
        }
        text += &format!("fn add_{name}_slopes(a: Item, b: Item, c: u32, weights: Quad) {{\n{add}}}\n");
        text += &format!("fn share_{name}_slopes() {{\n{share}}}\n");
        if self.owner == Owner::Edge {
            text.extend(nodes().map(|(i, _)| format!("var<private> edge_number_{i}: real;\n")));
            let reads = nodes().map(|(i, _)| format!("edge_number_{i} = reals[{}].x;\n", self.first_number + i));
            text += &format!("fn read_edge_numbers() {{\n{}}}\n", String::from_iter(reads));
        }
        text
    }
}
