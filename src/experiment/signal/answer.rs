//! The answer in a few plain lines, and the network in words.

use super::findings::{LEAST_GAP, Line, prefix};
use super::settings::{Settings, Variant};
use crate::message::{Message, message};
use crate::network::signal::language_model::{Kind, LanguageModel};
use crate::report::summary::{Moment, Printed};
use crate::report::{as_typed, brief, known};
use crate::results::SignalResult;

/// The cosine that counts as rank collapse.
pub const MERGED: f64 = 0.99;
/// Attention counts as uniform above the first share of the uniform entropy, and as collapsed below the second.
const UNIFORM: f64 = 0.9;
const COLLAPSED: f64 = 0.1;

fn stream(results: &[SignalResult]) -> Option<String> {
    let (first, last) = (results.first()?, results.last()?);
    let [from, to] = [first, last].map(|result| Moment::from([result.rms, result.rms_se, result.rms_low]).printed());
    let change = match known(last.rms.zip(first.rms).map(|(last, first)| last / first)) {
        Some(ratio) if ratio > 1.05 => format!(": it grows {} times", roughly(ratio)),
        Some(0.0) => ": it vanishes".into(),
        Some(ratio) if ratio < 0.95 => format!(": it shrinks {} times", roughly(ratio.recip())),
        Some(_) => ": it keeps its size".into(),
        None => String::new(),
    };
    Some(format!("The stream's rms goes from {from} at layer 0 to {to} at layer {}{change}.", last.layer))
}

/// To two digits.
fn roughly(value: f64) -> String {
    brief(format!("{value:.1e}").parse().unwrap_or(value))
}

fn tokens(line: &Line<'_>) -> Option<String> {
    let gaps = Vec::from_iter(line.tally.layers.iter().map(|layer| layer.gap.values.mean()));
    let passes = gaps.iter().position(|gap| gap.is_some_and(|gap| gap < 1.0 - MERGED));
    let (last, last_gap) = (line.results.last()?, (*gaps.last()?)?);
    let end = match last.cosine_gap {
        None if last_gap < LEAST_GAP => format!("within {LEAST_GAP:e} of 1, which is too near to resolve"),
        Some(gap) if gap < 1.0 - MERGED => format!("short of 1 by {}", (last.cosine_gap, last.cosine_se).printed()),
        _ => format!("at {}", (last.cosine, last.cosine_se).printed()),
    };
    Some(match passes {
        Some(layer) => {
            format!("The tokens merge: their cosine first passes {MERGED} at layer {layer}, and ends {end}.")
        }
        None => format!("The tokens' cosine never passes {MERGED}, and ends {end}."),
    })
}

fn attention(results: &[SignalResult]) -> Option<String> {
    let share = |result: &SignalResult| Some((result.layer, known(result.entropy? / result.entropy_uniform?)?));
    let shares = Vec::from_iter(results.iter().filter_map(share));
    let [least, most] = [f64::min, f64::max].map(|pick| shares.iter().map(|&(_, share)| share).reduce(pick));
    let (least, most) = (least?, most?);
    let collapsed = Vec::from_iter(shares.iter().filter(|&&(_, share)| share < COLLAPSED));
    let verdict = match collapsed[..] {
        _ if least > UNIFORM => "is nearly uniform".into(),
        _ if most < COLLAPSED => "has collapsed".into(),
        [(first, _), ..] => {
            format!("has collapsed in {} of {} layers, first at layer {first}", collapsed.len(), shares.len())
        }
        [] if most > UNIFORM => "is nearly uniform in some layers, and collapsed in none".into(),
        [] => "is neither uniform nor collapsed".into(),
    };
    let mut percents = [least, most].map(|share| format!("{:.0}%", 100.0 * share)).to_vec();
    percents.dedup();
    Some(format!("Attention {verdict}: its entropy is {} of uniform attention's.", percents.join(" to ")))
}

/// The ratio of two means that come from the same networks, with its error to first order.
fn gradients(line: &Line<'_>) -> Option<String> {
    let with_weights =
        Vec::from_iter(line.results.iter().filter(|result| result.gradient.or(result.gradient_low).is_some()));
    let [first, .., last] = with_weights[..] else { return None };
    let Some((of_first, of_last)) = first.gradient.zip(last.gradient) else {
        return Some(
            "The ratio of the first block's gradient to the last's is unknown, since rare networks carry them.".into(),
        );
    };
    let (ratio, products) = (known(of_first / of_last)?, &line.tally.end_gradients);
    let error = first.gradient_se.zip(last.gradient_se).map(|(first_se, last_se)| {
        let count = products.count as f64;
        let covariance = (products.squares / count / of_first / of_last - 1.0) / (count - 1.0);
        ratio * ((first_se / of_first).powi(2) + (last_se / of_last).powi(2) - 2.0 * covariance).abs().sqrt()
    });
    Some(format!("The first block's gradient is {} times the last's.", (Some(ratio), error).printed()))
}

fn loss(results: &[SignalResult], model: Option<&LanguageModel>) -> Option<String> {
    let (last, guess) = (results.last().filter(|last| last.loss.is_some())?, (model?.vocabulary as f64).ln());
    Some(format!("The loss is {}, where a uniform guess gets {}.", (last.loss, last.loss_se).printed(), brief(guess)))
}

pub fn lead(settings: &Settings, lines: &[Line<'_>]) -> Vec<Message> {
    let mut lead = Vec::new();
    for line in lines.iter().filter(|line| line.has_results()) {
        let (results, name) = (&line.results[..], settings.name(line.variant));
        let indent = if name.is_empty() { "" } else { "  " };
        lead.extend((!name.is_empty()).then(|| message!("With {name}:")));
        let sentences = [
            stream(results),
            tokens(line),
            attention(results),
            gradients(line),
            loss(results, line.variant.model.as_ref()),
        ];
        lead.extend(sentences.into_iter().flatten().map(|sentence| message!("{indent}{sentence}")));
    }
    lead
}

fn around_the_blocks(model: &LanguageModel) -> [String; 2] {
    let LanguageModel { vocabulary, norm, .. } = model;
    let others = match (model.kind, model.positions) {
        (Kind::Encoder, _) => ", plus its position's and type 0's",
        (_, Some(_)) => ", plus its position's",
        (_, None) => "",
    };
    let pad = model.pad.map_or(String::new(), |pad| format!(" The pad, id {pad}, starts at zero."));
    let embedding =
        format!("Layer 0 is each token's row of a table of {vocabulary} words{others}, at std {}", as_typed(model.std));
    match model.kind {
        Kind::Encoder => [format!("{embedding}, through {norm}.{pad}"), READOUT.into()],
        Kind::Decoder { is_tied } => {
            let table = if is_tied { "the same table" } else { "a table of its own" };
            let head = format!(
                "The head is {norm} and then {table}. Gradients are those of the mean next-token cross-entropy."
            );
            [format!("{embedding}.{pad}"), head]
        }
    }
}

const READOUT: &str =
    "There is no head. Gradients are those of the mean over the tokens of v·h/√width, for a normal v.";

/// The names in its text, with what they stand for.
pub fn bindings(variant: &Variant) -> String {
    let has = |name: &str| variant.network.split(|letter: char| !letter.is_ascii_alphabetic()).any(|word| word == name);
    let named = [
        Some(format!("N = {}", variant.width)),
        has("L").then(|| format!("L = {}", variant.depth)),
        has("act").then(|| format!("act = {}", variant.activation)),
        (variant.sigma != 1.0).then(|| format!("σ = {}", as_typed(variant.sigma))),
        (variant.bias > 0.0).then(|| format!("bias = {}", as_typed(variant.bias))),
    ];
    Vec::from_iter(named.into_iter().flatten()).join(", ")
}

pub fn sample(settings: &Settings, line: &Line<'_>) -> String {
    let counted = |count: u64, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    format!("{} on {}", counted(line.tally.trials, "network"), counted(settings.tokens as u64, "token"))
}

pub fn notes(settings: &Settings, lines: &[Line<'_>]) -> Vec<Message> {
    let of_line = |Line { variant, tally, .. }: &Line<'_>| {
        let mut notes = vec![format!("The network, with {}: {}", bindings(variant), variant.network)];
        notes.extend(variant.model.as_ref().map_or(vec![READOUT.into()], |model| around_the_blocks(model).into()));
        notes.extend((tally.in_f64 > 0).then(|| {
            format!("The tokens of {} networks came too close for f32, so the CPU drew those in f64.", tally.in_f64)
        }));
        notes
    };
    let each = Vec::from_iter(lines.iter().map(of_line));
    let is_common = |note: &&String| each.iter().all(|notes| notes.contains(note));
    let mut notes = Vec::new();
    for (line, own) in lines.iter().zip(&each) {
        let whose = prefix(settings, line.variant);
        notes.extend(own.iter().filter(|note| !is_common(note)).map(|note| message!("{whose}{note}")));
    }
    notes.extend(each[0].iter().filter(is_common).map(|note| message!("{note}")));
    notes.push(message!("Each number is a mean over {}, with its standard error.", sample(settings, &lines[0])));
    notes
}
