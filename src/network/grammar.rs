//! From a network's text to its layers. `docs/networks.md` gives the grammar.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::arguments::Arguments;
use super::layer::{Chain, Item, Layer};
use super::layers::LAYERS;
use super::layers::activation::Pointwise;
use super::limit::Width;
use super::numbers::{self, Variables};
use crate::error::{Error, Result, bad_input, quoted, require, suggestion};
use crate::message::Message;
use crate::model::Activation;
use crate::model::function::Function;
use crate::options::range::shown;
use crate::setting::NETWORK;

/// It is no layer itself, but stands for another in each repeat.
const CYCLE: &str = "cycle";
const MAX_LENGTH: usize = 4000;
const MAX_NESTING: usize = 16;
/// With every repeat, and the layers inside others.
const MAX_LAYERS: usize = 20_000;

/// What the names in a text stand for.
#[derive(Clone, Copy)]
pub struct Bindings<'a> {
    pub depth: usize,
    pub activation: &'a Activation,
    pub sigma: f64,
    pub bias: f64,
    /// N, if the network is for one width alone.
    pub width: Option<usize>,
}

impl<'a> Bindings<'a> {
    /// At L = 1 and σ = 1, with no bias, and for any width.
    pub fn of(activation: &'a Activation) -> Self {
        Self { depth: 1, activation, sigma: 1.0, bias: 0.0, width: None }
    }
}

pub struct Parsed {
    /// One for each top-level layer or bracket, and for each of its repeats.
    pub blocks: Vec<Chain>,
    pub uses_depth: bool,
    pub uses_activation: bool,
    /// Whether its numbers depend on N. If none was given, it then has no blocks, and has not been checked.
    pub needs_width: bool,
}

impl Parsed {
    pub fn chain(&self) -> Chain {
        joined(&self.blocks)
    }
}

fn joined(blocks: &[Chain]) -> Chain {
    Chain(blocks.iter().flat_map(|block| block.0.iter().cloned()).collect())
}

pub fn parse(text: &str, bindings: Bindings<'_>) -> Result<Parsed> {
    require!(text.chars().count() <= MAX_LENGTH, "{NETWORK} takes up to {MAX_LENGTH} characters");
    let variables = Variables { depth: bindings.depth, width: bindings.width, needs_width: false, block: None };
    let mut parser = Parser { text, bindings, variables, layers: 0 };
    parser.check_brackets()?;
    let blocks = parser.blocks(&split(text, ','));
    let needs_width = parser.variables.needs_width;
    let (uses_depth, uses_activation) = (numbers::has(text, "L"), numbers::has(text, "act"));
    Ok(Parsed {
        blocks: if needs_width && bindings.width.is_none() { Vec::new() } else { blocks? },
        uses_depth,
        uses_activation,
        needs_width,
    })
}

/// One spelling for all the texts that differ only in case and spaces. The text has been parsed, so any l is L.
pub fn canonical(text: &str) -> String {
    let bare: String = text.to_ascii_lowercase().split_whitespace().collect();
    let words =
        numbers::words(&bare).map(|word| if word == "n" || word == "l" { word.to_uppercase() } else { word.into() });
    words.collect::<String>().replace(',', ", ")
}

/// The two sides of `NAME=TEXT`. A network's own = signs are all inside brackets.
pub fn split_label(text: &str) -> Option<(&str, &str)> {
    let (label, rest) = text.split_once('=')?;
    (label.matches('(').count() == label.matches(')').count()).then_some((label, rest))
}

/// At each separator that is outside all brackets. The parts are trimmed.
fn split(text: &str, separator: char) -> Vec<&str> {
    let mut nesting = 0;
    let is_cut = |letter: char| {
        nesting += i32::from(letter == '(') - i32::from(letter == ')');
        nesting == 0 && letter == separator
    };
    text.split(is_cut).map(str::trim).collect()
}

/// Every `&str` that it handles is a part of `text`, and so knows its own place.
struct Parser<'a> {
    text: &'a str,
    bindings: Bindings<'a>,
    variables: Variables,
    /// How many there are so far.
    layers: usize,
}

impl<'a> Parser<'a> {
    fn offset(&self, part: &str) -> usize {
        part.as_ptr() as usize - self.text.as_ptr() as usize
    }

    fn error(&self, part: &str, cause: impl std::fmt::Display) -> Error {
        let column = self.text[..self.offset(part)].chars().count() + 1;
        bad_input!("{NETWORK}, column {column}: {cause}")
    }

    /// Gives a refusal its place, unless it has one.
    fn placed(&self, part: &str, error: Error) -> Error {
        if error.message().names().count() > 0 {
            error
        } else {
            self.error(part, format_args!("in {}, {error}", quoted(part)))
        }
    }

    fn check_brackets(&self) -> Result<()> {
        let mut open = Vec::new();
        for (at, letter) in self.text.char_indices() {
            let here = &self.text[at..];
            match letter {
                '(' if open.len() == MAX_NESTING => {
                    return Err(self.error(here, format_args!("brackets may be nested {MAX_NESTING} deep")));
                }
                '(' => open.push(here),
                ')' if open.pop().is_none() => return Err(self.error(here, "this ')' closes nothing; remove it")),
                '[' | ']' | '{' | '}' => return Err(self.error(here, "layers are grouped by round brackets")),
                _ => {}
            }
        }
        open.pop().map_or(Ok(()), |here| Err(self.error(here, "this '(' is never closed; add a ')'")))
    }

    fn chain(&mut self, items: &[&'a str]) -> Result<Chain> {
        Ok(joined(&self.blocks(items)?))
    }

    fn blocks(&mut self, items: &[&'a str]) -> Result<Vec<Chain>> {
        Ok(items.iter().map(|item| self.repeated(item)).collect::<Result<Vec<_>>>()?.concat())
    }

    /// The `COUNT*` before a layer or a bracketed chain, if there is one, and what follows it.
    fn counted(&mut self, item: &'a str) -> Result<(Option<usize>, &'a str)> {
        let body = split(item, '*').pop().unwrap_or(item);
        let count = item[..self.offset(body) - self.offset(item)].trim_end().strip_suffix('*');
        let count = count.map(|count| {
            let hint = "a count goes first, as in 3*(dense, relu)";
            self.variables.count(count).map_err(|cause| self.error(count, format_args!("{cause}; {hint}")))
        });
        Ok((count.transpose()?, body))
    }

    fn repeated(&mut self, item: &'a str) -> Result<Vec<Chain>> {
        let ((count, body), outer, mut blocks) = (self.counted(item)?, self.variables.block, Vec::new());
        // Repeats that are all alike are parsed once.
        let (repeats, differ) =
            (count.unwrap_or(1), count.is_some() && ["block", CYCLE].iter().any(|name| numbers::has(body, name)));
        let (passes, copies) = if differ { (repeats, 1) } else { (1, repeats) };
        for block in 1..=passes {
            self.variables.block = count.map(|_| block).or(outer);
            let (before, once) = (self.layers, self.single(body)?);
            self.layers = before.saturating_add((self.layers - before).max(differ.into()).saturating_mul(copies));
            if self.layers > MAX_LAYERS {
                return Err(
                    self.error(item, format_args!("a network may have {MAX_LAYERS} layers, counting every repeat"))
                );
            }
            blocks.extend(vec![Chain(once.clone()); if once.is_empty() { 0 } else { copies }]);
        }
        self.variables.block = outer;
        Ok(blocks)
    }

    /// The one of its parts whose turn it is in this repeat. A part with a count has that many turns.
    fn cycle(&mut self, text: &'a str, parts: &[&'a str]) -> Result<Vec<Item>> {
        let parts = parts.iter().map(|part| self.counted(part)).collect::<Result<Vec<_>>>()?;
        let period = parts.iter().fold(0, |period: usize, (count, _)| period.saturating_add(count.unwrap_or(1)));
        let Some(mut turn) = self.variables.block.and_then(|block| (block - 1).checked_rem(period)) else {
            return Err(
                self.error(text, "cycle needs parts and a repeat around it, as in 4*(dense, cycle(relu, tanh))")
            );
        };
        let has_turn =
            |(count, _): &(Option<usize>, _)| turn.checked_sub(count.unwrap_or(1)).map(|left| turn = left).is_none();
        self.single(parts.into_iter().find(has_turn).expect("the turn is within the period").1)
    }

    fn single(&mut self, text: &'a str) -> Result<Vec<Item>> {
        let (name, rest) =
            text.split_at(text.find(|letter: char| !letter.is_alphanumeric() && letter != '_').unwrap_or(text.len()));
        let rest = rest.trim_start();
        // What follows the bracket that closes the first.
        let after =
            if rest.starts_with('(') { split(rest, ')').get(1).copied().unwrap_or(&rest[rest.len()..]) } else { rest };
        if name.is_empty() && !rest.starts_with('(') {
            return Err(self.error(text, "expected a layer, such as dense or relu"));
        }
        if !after.is_empty() {
            return Err(self.error(after, "expected ',' between layers"));
        }
        let inside = rest.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        if let (Some(inside), "") = (inside, name) {
            return Ok(self.chain(&split(inside, ','))?.0);
        }
        if name.eq_ignore_ascii_case(CYCLE) {
            return self.cycle(text, &inside.map_or(Vec::new(), |inside| split(inside, ',')));
        }
        self.layers += 1;
        let layer: Box<dyn Layer> = match LAYERS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
            Some((_, build)) => {
                let left = inside.filter(|inside| !inside.trim().is_empty()).map(|inside| split(inside, ','));
                let mut arguments = Given { parser: self, left: left.unwrap_or_default(), names: Vec::new() };
                let layer = build(&mut arguments).and_then(|layer| arguments.finish(name).map(|()| layer));
                layer.map_err(|error| self.placed(text, error))?
            }
            None => Box::new(Pointwise::new(self.named_activation(name, text)?)),
        };
        Ok(vec![Item { text: canonical(text).into(), layer: Arc::from(layer) }])
    }

    fn named_activation(&self, name: &str, text: &str) -> Result<Activation> {
        text.replace(char::is_whitespace, " ").parse().map_err(|error: Error| {
            let layers = LAYERS.iter().map(|(name, _)| *name).chain([CYCLE]);
            let name = name.to_lowercase();
            let hint = match name.as_str() {
                "linear" | "fc" => "; did you mean 'dense'?".into(),
                _ => suggestion(&name, layers.clone().chain(Function::ALL.map(Function::name))),
            };
            match hint.is_empty() {
                true => self.error(
                    text,
                    format_args!(
                        "{} is none of {}, nor an activation: {error}",
                        quoted(text),
                        Vec::from_iter(layers).join(", ")
                    ),
                ),
                false if hint.contains(&quoted(&name)) => self.error(text, error),
                false => self.error(text, format_args!("unknown layer {}{hint}", quoted(&name))),
            }
        })
    }
}

/// One layer's arguments.
struct Given<'p, 'a> {
    parser: &'p mut Parser<'a>,
    /// Those that it has not taken.
    left: Vec<&'a str>,
    /// The names that it has asked for.
    names: Vec<&'static str>,
}

/// An argument's name and value, if it has a name.
fn named(argument: &str) -> Option<(&str, &str)> {
    let (name, value) = argument.split_once('=')?;
    (!name.contains('(')).then(|| (name.trim(), value.trim()))
}

impl<'a> Given<'_, 'a> {
    fn take(&mut self, name: &'static str) -> Option<&'a str> {
        self.names.push(name);
        let has_name = |argument: &&str| named(argument).is_some_and(|(given, _)| given.eq_ignore_ascii_case(name));
        let place = self
            .left
            .iter()
            .position(has_name)
            .or_else(|| self.left.iter().position(|argument| named(argument).is_none()));
        place.map(|place| self.left.remove(place)).map(|argument| named(argument).map_or(argument, |(_, value)| value))
    }

    fn read<T>(&mut self, text: &str, read: fn(&mut Variables, &str) -> std::result::Result<T, Message>) -> Result<T> {
        read(&mut self.parser.variables, text).map_err(|cause| self.parser.error(text, cause))
    }

    fn finish(&self, layer: &str) -> Result<()> {
        let Some(&extra) = self.left.first() else { return Ok(()) };
        let cause = match named(extra).map(|(name, _)| name.to_lowercase()) {
            Some(name) if self.names.contains(&name.as_str()) => format!("{layer} is given {name} twice"),
            Some(name) => {
                let hint = Some(suggestion(&name, self.names.iter().copied())).filter(|hint| !hint.is_empty());
                let hint =
                    hint.or_else(|| (!self.names.is_empty()).then(|| format!("; it takes {}", self.names.join(", "))));
                format!("{layer} takes no {}{}", quoted(&name), hint.unwrap_or_default())
            }
            None => format!("{layer} has no use for {}; group layers by brackets", quoted(extra)),
        };
        Err(self.parser.error(extra, cause))
    }
}

impl<'a> Arguments for Given<'_, 'a> {
    fn number(&mut self, name: &'static str, range: RangeInclusive<f64>) -> Result<Option<f64>> {
        let Some(text) = self.take(name) else { return Ok(None) };
        let value = self.read(text, Variables::number)?;
        let [low, high, given] = [*range.start(), *range.end(), value].map(shown);
        let refusal = || self.parser.error(text, format_args!("{name} must be from {low} to {high}, not {given}"));
        if range.contains(&value) { Ok(Some(value)) } else { Err(refusal()) }
    }

    fn count(&mut self, name: &'static str, range: RangeInclusive<usize>) -> Result<Option<usize>> {
        let Some(text) = self.take(name) else { return Ok(None) };
        let count = self.read(text, Variables::count)?;
        let (low, high) = (range.start(), range.end());
        let refusal = || self.parser.error(text, format_args!("{name} must be from {low} to {high}, not {count}"));
        if range.contains(&count) { Ok(Some(count)) } else { Err(refusal()) }
    }

    fn flag(&mut self, name: &'static str) -> Result<bool> {
        self.names.push(name);
        let parts = |argument: &'a str| named(argument).unwrap_or((argument, "true"));
        let place = self.left.iter().position(|argument| parts(argument).0.eq_ignore_ascii_case(name));
        let Some((_, text)) = place.map(|place| parts(self.left.remove(place))) else { return Ok(false) };
        let refusal = |_| self.parser.error(text, format_args!("{name} is true or false, not {}", quoted(text)));
        text.to_ascii_lowercase().parse().map_err(refusal)
    }

    fn width(&mut self) -> Result<Option<Width>> {
        self.take("width").map(|text| self.read(text, Variables::width)).transpose()
    }

    fn activation(&mut self) -> Result<Activation> {
        let text = self.take("expression").ok_or_else(|| bad_input!("it needs an expression in x in brackets"))?;
        self.read(text, Variables::with_values)?.parse()
    }

    fn branch(&mut self) -> Result<Chain> {
        require!(!self.left.is_empty(), "it needs two parts, each a layer or a bracketed chain");
        self.parser.chain(&[self.left.remove(0)])
    }

    fn layers(&mut self) -> Result<Chain> {
        let layers = Vec::from_iter(self.left.extract_if(.., |argument| named(argument).is_none()));
        require!(!layers.is_empty(), "it needs layers in brackets");
        self.parser.chain(&layers)
    }

    fn swept_activation(&mut self) -> Activation {
        self.parser.bindings.activation.clone()
    }

    fn usual_scales(&self) -> [f64; 2] {
        [self.parser.bindings.sigma, self.parser.bindings.bias]
    }
}
