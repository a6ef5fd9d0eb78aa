//! The answer in a few plain lines, and the network in words.

use super::estimates::LEAST_GAP;
use super::line::{Line, prefix};
use super::settings::{Settings, Variant};
use crate::data::common::counted;
use crate::experiment::estimate::Estimate;
use crate::message::{Message, message};
use crate::network::signal::language_model::{Kind, LanguageModel};
use crate::network::signal::measured::Statistic::{self, Entropy, Gap, GradientTotal, Load, Logit, Loss, Rms};
use crate::report::summary::Printed;
use crate::report::{as_typed, brief, known, to_two_digits};
use crate::stats::median::Median;

/// The cosine that counts as rank collapse.
pub const MERGED: f64 = 0.99;
/// Below it, tokens count as nearly merged above the first of these, and as alike above the second.
const NEARLY_MERGED: f64 = 0.9;
const ALIKE: f64 = 0.5;
/// Attention counts as uniform above the first share of the uniform entropy, and as collapsed below the second.
const UNIFORM: f64 = 0.9;
const COLLAPSED: f64 = 0.1;

fn median_change(growth: Median) -> String {
    let Median { value, low, high } = growth;
    let inverse = Median { value: value.recip(), low: high.recip(), high: low.recip() };
    match () {
        () if value == 0.0 => ": in most networks it vanishes".into(),
        () if low > 1.0 => format!(": in the median network it grows {}", growth.printed_in(" times")),
        () if high < 1.0 => format!(": in the median network it shrinks {}", inverse.printed_in(" times")),
        () if low > 0.5 && high < 2.0 => ": in the median network it about keeps its size".into(),
        () => ": there are too few networks to say whether it grows or shrinks in the median network".into(),
    }
}

fn stream(line: &Line<'_>) -> Option<String> {
    let (first, last) = (line.of(Rms).next()?, line.of(Rms).next_back()?);
    let change = match known(last.mean.zip(first.mean).map(|(last, first)| last / first)) {
        Some(ratio) if ratio > 1.05 => format!(": it grows {} times", to_two_digits(ratio)),
        Some(0.0) => ": it vanishes".into(),
        Some(ratio) if ratio < 0.95 => format!(": it shrinks {} times", to_two_digits(ratio.recip())),
        Some(_) => ": it keeps its size".into(),
        None => line.median_ratio(&line.tally.growth).map_or(String::new(), median_change),
    };
    let (from, to, layer) = (first.in_words(), last.in_words(), line.results.len() - 1);
    Some(format!("stream's rms goes from {from} at layer 0 to {to} at layer {layer}{change}."))
}

fn tokens(line: &Line<'_>) -> Option<String> {
    // A gap that is too small to resolve has no estimate.
    let gaps = line.of(Gap).zip(&line.tally.layers).map(|(gap, tally)| gap.typical().or(tally.values(Gap).mean()));
    let cosines = Vec::from_iter(gaps.map(|gap| gap.map(|gap| 1.0 - gap)));
    let (last, last_cosine) = (line.of(Gap).next_back()?, (*cosines.last()?)?);
    let is_near_one = last_cosine > MERGED;
    let end = match (last.mean, last.median) {
        (Some(_), _) if is_near_one => format!("short of 1 by {}", last.printed()),
        (Some(gap), _) => format!("at {}", (Some(1.0 - gap), last.se).printed()),
        (None, Some(_)) => format!("short of 1 by {}", last.in_words()),
        (None, None) if line.tally.layers.last()?.values(Gap).mean()? < LEAST_GAP || is_near_one => {
            format!("too near 1 to be resolved in {} networks", if last.is_withheld() { "most" } else { "these" })
        }
        (None, None) => "at a value that rare networks decide".into(),
    };
    let passes = |level: f64| cosines.iter().position(|&cosine| cosine > Some(level));
    Some(match (passes(MERGED), passes(NEARLY_MERGED)) {
        (Some(layer), _) => {
            format!("The tokens merge: their cosine first passes {MERGED} at layer {layer}, and ends {end}.")
        }
        (_, Some(layer)) => {
            format!("The tokens nearly merge: their cosine passes {NEARLY_MERGED} at layer {layer}, and ends {end}.")
        }
        _ if last_cosine > ALIKE => format!("The tokens are alike, but have not merged: their cosine ends {end}."),
        _ => format!("The tokens stay apart: their cosine ends {end}."),
    })
}

fn attention(line: &Line<'_>) -> Option<String> {
    let shares = line.of(Entropy).zip(&line.results);
    let shares = shares.filter_map(|(entropy, r)| Some((r.layer, known(entropy.typical()? / r.entropy_uniform?)?)));
    let shares = Vec::from_iter(shares);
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
    let whose =
        if line.of(Entropy).any(Estimate::is_withheld) { ", by the median where the mean is withheld" } else { "" };
    let logit =
        line.largest(Logit).map_or(String::new(), |(_, logit)| format!(" Its largest logit is {}.", logit.in_words()));
    Some(format!("Attention {verdict}: its entropy is {} of uniform attention's{whose}.{logit}", percents.join(" to ")))
}

fn load(line: &Line<'_>) -> Option<String> {
    let (layer, load) = line.largest(Load)?;
    Some(format!(
        "The experts' load is highest at layer {layer}, where the busiest has {} times the mean number of tokens.",
        load.in_words()
    ))
}

fn gradients(line: &Line<'_>) -> Option<String> {
    let ratio = line.gradient_ratio().map(|ratio| match (ratio.mean, ratio.median) {
        (Some(_), _) => format!("The first block's gradient is {} times the last's.", ratio.printed()),
        (_, Some(median)) => {
            format!("In the median network, the first block's gradient is {} times the last's.", median.printed())
        }
        _ => "The ratio of the first block's gradient to the last's is unknown, since they are zero, or a few rare networks account for most of them.".into(),
    });
    let total =
        line.largest(GradientTotal).map(|(_, total)| format!("The whole gradient's norm is {}.", total.in_words()));
    ratio.into_iter().chain(total).reduce(|ratio, total| format!("{ratio} {total}"))
}

fn loss(line: &Line<'_>) -> Option<String> {
    let loss = line.of(Loss).next_back().filter(|loss| loss.mean.or(loss.low).is_some())?;
    let guess = (line.variant.model.as_ref()?.vocabulary as f64).ln();
    Some(format!("The loss is {}, where a uniform guess gets {}.", loss.in_words(), brief(guess)))
}

/// It starts with the number of tokens, since the cosine, the entropy and the gradients depend on it.
pub fn lead(settings: &Settings, lines: &[Line<'_>]) -> Vec<Message> {
    let mut lead = Vec::new();
    for line in lines.iter().filter(|line| line.has_results()) {
        let (name, length) = (settings.name(line.variant), counted(settings.tokens_of(line.variant), "token"));
        let (indent, opening) = if name.is_empty() { ("", format!("On {length}, the")) } else { ("  ", "The".into()) };
        lead.extend((!name.is_empty()).then(|| message!("With {name}, on {length}:")));
        let stream = stream(line).map(|rest| format!("{opening} {rest}"));
        let sentences = [stream, tokens(line), attention(line), load(line), gradients(line), loss(line)];
        lead.extend(sentences.into_iter().flatten().map(|sentence| message!("{indent}{sentence}")));
    }
    lead
}

fn around_the_blocks(model: &LanguageModel) -> [String; 2] {
    let LanguageModel { vocabulary, norm, .. } = model;
    let others = match (model.kind, model.positions) {
        (Kind::Encoder, _) => ", plus the rows of its position and of token type 0",
        (_, Some(_)) => ", plus its position's",
        (_, None) => "",
    };
    let pad = model.pad.map_or(String::new(), |pad| format!(" The pad, id {pad}, starts at zero."));
    let times = |scale: Option<f64>| {
        scale.filter(|&scale| scale != 1.0).map_or(String::new(), |scale| format!(", times {}", brief(scale)))
    };
    let (std, scale) = (brief(model.std), times(model.embedding_scale));
    let embedding =
        format!("Layer 0 is each token's row of a table of {vocabulary} words{others}, at std {std}{scale}");
    match model.kind {
        Kind::Encoder => [format!("{embedding}, through {norm}.{pad}"), READOUT.into()],
        Kind::Decoder { is_tied } => {
            let table = if is_tied {
                "the same table".into()
            } else {
                format!("a table of its own at std {}", brief(model.head_std()))
            };
            let (scale, cap) = (
                times(model.logit_scale),
                model.logit_cap.map_or(String::new(), |cap| format!(", with a soft cap of {}", brief(cap))),
            );
            let head = format!(
                "The head is {norm} and then {table}{scale}{cap}. Gradients are those of the mean next-token cross-entropy."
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
    let networks = counted(line.tally.trials as usize, "network");
    if settings.is_swept("tokens") { networks } else { format!("{networks} on {}", counted(settings.tokens, "token")) }
}

pub fn notes(settings: &Settings, has_inputs: bool, lines: &[Line<'_>]) -> Vec<Message> {
    let of_line = |Line { variant, tally, .. }: &Line<'_>| {
        let mut notes = vec![format!("The network, with {}: {}", bindings(variant), variant.network)];
        let inputs = if has_inputs {
            "the rows of the inputs"
        } else {
            "independent standard normals, and not any model's embedding"
        };
        let with_no_model = [format!("Layer 0 is {inputs}."), READOUT.into()];
        notes.extend(variant.model.as_ref().map_or(with_no_model, around_the_blocks));
        notes.extend(variant.model.iter().flat_map(|model| &model.part_of).map(|whole| {
            format!("The file is of a {whole} model with several parts. Only the language model in its text_config is drawn.")
        }));
        notes.extend((tally.in_f64 > 0).then(|| {
            let networks = counted(tally.in_f64 as usize, "network");
            format!("The CPU drew {networks} in f64, since the tokens came too close for f32.")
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
    let has_median = |line: &Line<'_>| {
        Statistic::ALL.into_iter().flat_map(|it| line.of(it)).any(|it| it.is_withheld() && it.median.is_some())
    };
    let medians = if lines.iter().any(has_median) { ", or else a median with its 95% interval" } else { "" };
    notes.push(match lines[0].tally.trials {
        1 => message!("Each number is that of {}, and so has no error.", sample(settings, &lines[0])),
        _ => message!("Each number is a mean over {}, with its standard error{medians}.", sample(settings, &lines[0])),
    });
    notes.push(message!(
        "The kurtosis, slope and order are those within one network, after dividing by that network's own rms. \
         Across networks a neuron's tails are heavier, since the rms varies too."
    ));
    notes
}
