//! The commands, with the structs that declare their flags.

use clap::builder::{OsStringValueParser, PossibleValuesParser};
use clap::{Arg, ArgAction, Args, Command, ValueHint};

use crate::options::POINTS;
use crate::{
    Bench, FigureOptions, Fit, Kernel, Layer, Predict, Profile, ReadOptions, Refit, Reproduce, Ridge, RunOptions,
    Signal, Tail, Train, Width,
};

const ACTIVATIONS: &str = "Activations: x^3, relu, leaky_relu(0.1), relu6, elu, selu, gelu, silu, mish, softplus, erf, \
    tanh, hardtanh, atan, sigmoid, abs, sin, sign, step, or an expression in x, which NAME=EXPRESSION labels. Repeat -a \
    for several.";
const FILES_AND_LISTS: &str = "Files: CSV, TSV, .npy, .npz, safetensors, PyTorch's checkpoints, MATLAB 5, Matrix Market, \
    libsvm, IDX or CIFAR-10, gzipped or not.\nLists take commas, or FIRST:LAST:COUNT with an optional :log. A run tries every \
    combination of its lists.";

/// The flags that `-h` shows for each command. `--help` shows them all.
const COMMON_FLAGS: [(&str, &str); 15] = [
    ("tail", "activation samples depth width network rho sigma down-to backend time out"),
    ("width", "activation widths depth network kernel sigma tolerance failure relative inputs trials out"),
    ("kernel", "activation inputs against normalize depth kernel sigma bias network width out"),
    ("activation", "activation sigma bias rho out"),
    ("ridge", "inputs label-column labels activation model features train lambda alpha theta trials out"),
    ("signal", "config set init std tokens network width depth trials backend out"),
    ("train", "activation depth widths steps scaling richness rate inputs label-column trials out"),
    ("fit", "array level centre counts out"),
    ("predict", "inputs label-column labels against activation depth kernel noise widths out"),
    ("reproduce", "quick images backend out"),
    ("resume", "samples time backend"),
    ("report", "window figure-size dpi no-caption legend out"),
    ("merge", "out"),
    ("selftest", "backend device"),
    ("bench", "only repeats backend device out"),
];

fn flags<T: Args>() -> Vec<Arg> {
    T::augment_args(Command::new("")).get_arguments().cloned().collect()
}

/// A flag that fills no field of its own.
fn flag(long: &'static str, value: &'static str, help: &'static str) -> Arg {
    Arg::new(long).long(long).value_name(value).help(help)
}

fn switch(long: &'static str, help: &'static str) -> Arg {
    Arg::new(long).long(long).action(ArgAction::SetTrue).help(help)
}

fn under(heading: &'static str, flags: Vec<Arg>) -> Vec<Arg> {
    flags
        .into_iter()
        .map(|flag| if flag.get_help_heading().is_some() { flag } else { flag.help_heading(heading) })
        .collect()
}

fn reading() -> Vec<Arg> {
    under(POINTS, flags::<ReadOptions>().into_iter().map(|flag| flag.requires("inputs")).collect())
}

fn layer() -> Vec<Arg> {
    [under("The network", flags::<Layer>()), reading()].concat()
}

fn running() -> Vec<Arg> {
    under("Running", flags::<RunOptions>())
}

/// For the commands that have no blocks to stop between.
fn device() -> Vec<Arg> {
    running().into_iter().filter(|flag| !["time", "checkpoint"].contains(&flag.get_id().as_str())).collect()
}

/// For the commands that need no GPU.
fn threads() -> Vec<Arg> {
    running().into_iter().filter(|flag| flag.get_id() == "threads").collect()
}

fn figures() -> Vec<Arg> {
    let size = flag("figure-size", "WxH", "Figures' width and height in inches, such as 5.2x3.8");
    let no_caption = switch("no-caption", "Leave the caption off the figures; NAME.caption.txt holds its text");
    under("Output", [vec![size, no_caption], flags::<FigureOptions>()].concat())
}

fn output() -> Vec<Arg> {
    let out = flag(
        "out",
        "DIR",
        "The folder for the files. The command line gives a new run a numbered one under runs/ by default",
    );
    [under("Output", vec![out]), figures()].concat()
}

fn sampling() -> Vec<Arg> {
    let shard = flag(
        "shard",
        "I/N|slurm",
        "Do only part I of N, counted from 0, in the folder shard-I of `out`. The value slurm takes I and N from a job array",
    );
    [running(), under("Running", vec![shard]), output()].concat()
}

/// Help names other flags as flags, and values reach the library as they were typed.
fn for_shell(arg: Arg, longs: &[String]) -> Arg {
    let help = arg.get_help().map(ToString::to_string).unwrap_or_default();
    let help = longs
        .iter()
        .fold(help, |help, long| help.replace(&format!("`{}`", long.replace('-', "_")), &format!("--{long}")));
    // The docs are Rust's too, where a field takes no such words.
    let asides =
        [("In a shell or Python, ", "The value "), ("In a shell, ", "The value "), (" in a shell or Python", "")];
    let help = asides.iter().fold(help, |help, (aside, plain)| help.replace(aside, plain));
    let words: Vec<String> = arg.get_possible_values().iter().map(|word| word.get_name().into()).collect();
    let is_path = arg.get_value_names().is_some_and(|names| ["FILE", "DIR", "PATH"].contains(&names[0].as_str()));
    let usual_names: &[&str] = match arg.get_long() {
        Some("rate") => &["lr", "learning-rate"],
        Some("steps") => &["epochs"],
        _ => &[],
    };
    match arg.help(help).aliases(usual_names.iter().copied()) {
        arg if !arg.get_action().takes_values() => arg,
        arg if !words.is_empty() => arg.value_parser(PossibleValuesParser::new(words)).ignore_case(true),
        arg if is_path => arg.value_parser(OsStringValueParser::new()).value_hint(ValueHint::AnyPath),
        arg if arg.is_positional() => arg,
        arg => arg.value_parser(OsStringValueParser::new()).allow_hyphen_values(true),
    }
}

fn command(name: &'static str, about: &'static str, args: &[Vec<Arg>], examples: &[&str]) -> Command {
    let args = args.concat();
    let remarks = [("activation", ACTIVATIONS), ("inputs", FILES_AND_LISTS)];
    let remarks = remarks.iter().filter(|(long, _)| args.iter().any(|arg| arg.get_long() == Some(long)));
    let remarks: String = remarks.map(|(_, remark)| format!("{remark}\n\n")).collect();
    let examples: String =
        examples.iter().map(|line| format!("\n  {}", format!("widetail {name} {line}").trim_end())).collect();
    let common = COMMON_FLAGS.iter().find(|(own, _)| *own == name).map_or("", |(_, flags)| flags);
    let is_rare = |arg: &Arg| arg.get_long().is_some_and(|long| common.split(' ').all(|flag| flag != long));
    let args = args.into_iter().enumerate().map(|(place, arg)| {
        let is_rare = is_rare(&arg);
        arg.display_order(place).hide_short_help(is_rare)
    });
    let examples = format!("Examples:{examples}");
    Command::new(name).about(about).args(args).after_long_help(remarks + &examples).after_help(examples)
}

fn declared() -> Command {
    let folder = Arg::new("folder").value_name("DIR").required(true).help("The run's folder");
    let folders =
        Arg::new("folders").value_name("DIR").required(true).num_args(1..).help("Run folders, or folders of them");
    let activations = Arg::new("activation")
        .num_args(1..)
        .required_unless_present("activations")
        .help("A name or an expression in x; put -- before one that starts with a minus");
    let figure_names = Arg::new("figures").num_args(1..).help(
        "Which figures to make; all by default. Those on Ganguly et al. are tail, deep-tail, width (with bounds), regimes \
        (with large-deviations) and output. Those of Demir and Doğan are 1 (1a, 1b), 2, 3 (3a, 3b, 3c), 4, sm1, sm2 and sm3",
    );
    let label_flags = vec![
        flag("label-array", "NAME", "The array that holds the labels, in their own file or in the inputs' file"),
        flag("label-header", "ANSWER", "Whether the labels' first row is a header").value_parser(["yes", "no"]),
    ];
    let files = Arg::new("files").value_name("FILE").required(true).num_args(1..).help(
        "Arrays in .npy, .npz, safetensors, PyTorch or MATLAB files, tables, or models' folders. Two models are compared. \
        The value - is standard input",
    );
    let tables = flags::<ReadOptions>().into_iter().filter(|flag| flag.get_id() != "array").collect();
    let against_array = flag(
        "against-array",
        "NAME",
        "The array that holds the points of `against`, in that file or in the inputs' file",
    );
    let against_label_array = flag("against-label-array", "NAME", "Which array holds the new points' labels");
    let tested_flags = [label_flags.clone(), vec![against_array.clone(), against_label_array]].concat();
    let samples = flag("samples", "N", "The samples or trials wanted in all").visible_alias("trials");
    let runs = flag(
        "out",
        "DIR",
        "The runs' folder, by default runs/reproduce or runs/reproduce-quick; a repeat continues them",
    );
    let shell = Arg::new("shell").required(true).value_parser(clap::value_parser!(clap_complete::Shell));
    let global = [
        switch("json", "Print the report as one JSON object"),
        switch("quiet", "Print no progress or notes; warnings and errors remain").short('q'),
    ];
    let commands = [
        command(
            "tail",
            "How heavy is one neuron's contribution to the kernel?",
            &[flags::<Tail>(), layer(), sampling()],
            &[
                "-a relu -a 'x^3' --samples 1e9",
                "--down-to 1e-300",
                "--depth 1,2,5,10 --width 64",
                "--depth 10 --network 'plain=L*(dense, relu)' --network 'normed=L*(dense, layernorm, relu)'",
            ],
        ),
        command(
            "width",
            "How far is a width-N kernel from its limit? How wide must it be?",
            &[flags::<Width>(), layer(), sampling()],
            &[
                "-a tanh --widths 16,256,4096",
                "--tolerance 0.05 --failure 1e-3",
                "--depth 1,2,5,10 --sigma critical --kernel ntk --relative",
            ],
        ),
        command(
            "kernel",
            "What is the limiting kernel on my data?",
            &[flags::<Kernel>(), vec![against_array.clone()], layer(), device(), output()],
            &[
                "-a tanh --inputs points.npy --normalize --width 1024",
                "--inputs test.npy --against train.npy --depth 5 --kernel ntk --sigma critical",
            ],
        ),
        command(
            "activation",
            "What are an activation's Hermite coefficients, tail order and edge of chaos?",
            &[vec![activations], flags::<Profile>(), output()],
            &["gelu 'x*tanh(softplus(x))'", "tanh --sigma 1.5 --bias 0.3"],
        ),
        command(
            "ridge",
            "Do random features beat a linear model here?",
            &[flags::<Ridge>(), under(POINTS, label_flags.clone()), reading(), sampling()],
            &[
                "--alpha 0:1:11",
                "--inputs table.csv --label-column target",
                "--inputs x.npy --labels y.npy --classes 0,6 --train 1000",
            ],
        ),
        command(
            "signal",
            "What does a transformer do to signals and gradients at initialisation?",
            &[flags::<Signal>(), reading(), sampling()],
            &[
                "--config gpt2/config.json",
                "--config llama --set initializer_range=0.02,0.006 --set num_hidden_layers=12,48 --tokens 64",
                "--network '48*(residual(attention(heads=4), dense), layernorm)' --width 256",
            ],
        ),
        command(
            "train",
            "What does gradient descent do to a wide network, its kernel and its tails?",
            &[flags::<Train>(), under(POINTS, tested_flags.clone()), reading(), sampling()],
            &[
                "--depth 3 --sigma critical --scaling ntk,mup",
                "-a tanh -a relu -a 'x^2' --richness 0.01,4 --steps 200",
                "--inputs train.csv --label-column price --against test.csv --widths 128,512",
            ],
        ),
        command(
            "fit",
            "How heavy are the tails of my weights or activations, and where are their outliers?",
            &[vec![files], flags::<Fit>(), under("Tables", tables), threads(), output()],
            &[
                "activations.npy",
                "gpt2/model.safetensors --array 'h.*.mlp.*'",
                "before/ after/",
                "returns.csv --level 0.99 --centre none",
            ],
        ),
        command(
            "predict",
            "What does the infinite network predict on my data? How wide must a real one be to agree?",
            &[flags::<Predict>(), under(POINTS, tested_flags), reading(), sampling()],
            &[
                "--inputs train.csv --label-column price --against new.csv",
                "--inputs x.npy --labels y.npy --depth 1,3,10 -a relu -a erf",
                "--inputs x.npy --labels y.npy --against u.npy --against-labels v.npy --widths 64,256,1024",
            ],
        ),
        command(
            "reproduce",
            "Make the papers' figures, and test their claims",
            &[vec![figure_names, runs], flags::<Reproduce>(), device(), figures()],
            &["--quick", "1a 2 --out figures"],
        ),
        command(
            "resume",
            "Continue or extend a stored run",
            &[vec![folder.clone(), samples], running(), figures()],
            &["runs/0001-tail --samples 1e10"],
        ),
        command(
            "report",
            "Refit and redraw a run's folder, without sampling",
            &[vec![folder], flags::<Refit>(), output()],
            &["runs/0001-tail --window 99,99.99 --dpi 600"],
        ),
        command("merge", "Join the shards of a run", &[vec![folders], output()], &["big --out big/merged"]),
        command("devices", "What can I run on?", &[], &[""]),
        command("selftest", "Does this device compute the right answers?", &[device(), output()], &["--backend gpu"]),
        command(
            "bench",
            "How much faster is my GPU than my CPU?",
            &[flags::<Bench>(), device(), output()],
            &["", "--only 'tail*'"],
        ),
        Command::new("completions")
            .about("Print a shell's completion script")
            .arg(shell.help("The shell"))
            .after_help("Example:\n  source <(widetail completions bash)"),
    ];
    Command::new("widetail")
        .about("Monte Carlo for wide random networks: tails, kernels and random features, on GPU or CPU")
        .version(env!("CARGO_PKG_VERSION"))
        .after_help("Example:\n  widetail tail")
        .arg_required_else_help(true)
        .subcommand_required(true)
        .args(global.map(|flag| flag.global(true).display_order(900)))
        .subcommands(commands)
}

/// Each setting of a command, with its doc as it was declared.
pub fn documented_settings(command: &str) -> Vec<(String, String)> {
    let declared = declared();
    let flags = declared.find_subcommand(command).into_iter().flat_map(Command::get_arguments);
    flags.filter_map(|flag| Some((flag.get_long()?.replace('-', "_"), flag.get_help()?.to_string()))).collect()
}

pub fn widetail() -> Command {
    declared().mut_subcommands(|command| {
        let longs: Vec<String> = command.get_arguments().filter_map(Arg::get_long).map(String::from).collect();
        if longs.is_empty() { command } else { command.mut_args(|arg| for_shell(arg, &longs)) }
    })
}
