//! `signal`: the tables from transformers, config files as people have them, the tails, and runs.

use serde_json::{Value, json};
use widetail::{Backend, Signal};

use crate::support::*;

pub const REFERENCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/reference");
pub const TINY: &str =
    "--set hidden_size=8 --set num_attention_heads=2 --set num_hidden_layers=2 --tokens 3 --trials 2";

pub fn with_config(name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("config.json", std::fs::read(format!("{REFERENCE}/configs/{name}.json")).unwrap());
    sandbox
}

/// Each model's report must match its rows, to within some combined standard errors. The first two tables have 161
/// comparisons and the third 532, so correct code would fail under once in 100 streams, and once in 250.
fn assert_tables_match(backend: Backend, trials: u64) {
    for (name, bar) in [("transformer", 4.0), ("transformer_families", 4.0), ("transformer_pretraining", 4.5)] {
        let table = csv::Reader::from_path(format!("{REFERENCE}/{name}.csv")).unwrap().into_records();
        for rows in Vec::from_iter(table.map(Result::unwrap)).chunk_by(|a, b| a[0] == b[0]) {
            let (mut signal, (file, recipe)) =
                (Signal::default(), rows[0][0].split_once('@').unwrap_or((&rows[0][0], "transformers")));
            signal.config = Some(format!("{REFERENCE}/configs/{file}").into());
            signal.inits = vec![serde_json::from_value(json!(recipe)).unwrap()];
            signal.token_ids = rows[0][1].split(',').map(|id| id.parse().unwrap()).collect();
            signal.trials = Some(trials);
            let results = signal.run(&on(backend)).unwrap().results();
            // On the same draws, a GPU must come far closer to the CPU than that.
            let twins = (backend == Backend::Gpu).then(|| signal.run(&on(Backend::Cpu)).unwrap().results());
            for row in rows {
                let (layer, field) = (row[2].parse().unwrap_or(results.len() - 1), &row[3]);
                let [mean, se, spread] = [4, 5, 6].map(|column| row[column].parse::<f64>().unwrap());
                // So few networks do not settle every mean of a narrow model.
                if let Some(twins) = twins.as_ref().filter(|twins| twins[layer].number(field).is_none()) {
                    let median = format!("{}_median", field.replace("cosine", "cosine_gap"));
                    let [ours, theirs] = [results[layer], twins[layer]].map(|it| it.get(&median));
                    assert_close(ours, theirs, 0.01 * spread, row);
                    continue;
                }
                let [ours, our_se, our_spread] =
                    ["", "_se", "_spread"].map(|end| results[layer].get(&format!("{field}{end}")));
                assert_close(ours, mean, bar * se.hypot(our_se), row);
                match &twins {
                    Some(twins) => assert_close(ours, twins[layer].get(field), 0.01 * spread + 1e-5, row),
                    None => assert_close(our_spread, spread, 0.2 * spread + 1e-6, row),
                }
            }
            assert_eq!(results[results.len() - 1].number("loss").is_none(), rows[0][0].contains("bert"));
        }
    }
}

#[test]
fn the_cpu_matches_the_tables_from_transformers() {
    assert_tables_match(Backend::Cpu, 4000);
}

#[test]
fn a_gpu_matches_the_tables_from_transformers() {
    if has_gpu() {
        assert_tables_match(Backend::Gpu, 64);
    }
}

#[test]
fn a_config_gives_the_same_however_it_is_saved() {
    let sandbox = with_config("small-llama3");
    // One thread adds the networks in one order, so that every digit is the same.
    let results = |flags: &str| {
        sandbox.json(&format!("signal --trials 3 --threads 1 --tokens 5 --config {flags}"))["results"].take()
    };
    let (text, expected) = (sandbox.read("config.json"), results("config.json"));
    assert!(
        expected[0]["network"].as_str().unwrap().contains("rotary=20, rotary_factor=8, rotary_short=8, rotary_long=32")
    );
    let mut newer: Value = serde_json::from_str(&text).unwrap();
    newer["rope_parameters"] = newer["rope_scaling"].take();
    newer["rope_parameters"]["rope_theta"] = std::mem::replace(&mut newer["rope_theta"], json!(7));
    (newer["head_dim"], newer["unheard_of"], newer["num_local_experts"]) =
        (Value::Null, json!({"a": [1]}), Value::Null);
    let in_utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(), in_utf16, newer.to_string().into()] {
        sandbox.write("other.json", bytes);
        assert_eq!(results("other.json"), expected);
    }
    assert_eq!(results("."), expected);
    assert_eq!(results(". --set rope_theta=20 --set tie_word_embeddings=True")[3]["gradient"], expected[3]["gradient"]);
}

/// The defaults are those of transformers' classes.
#[test]
fn absent_keys_take_their_defaults() {
    let sandbox = Sandbox::new();
    for (family, flags, parts) in [
        ("gpt2", "", ["dense(4N, std=0.02)", "std=0.02/sqrt(2*2)", "50257 words", "the same table"]),
        ("bert", "", ["dense(3072, std=0.02), gelu", "eps=1e-12", "30522 words", "The pad, id 0,"]),
        ("llama", "", ["kv_heads=2, head_dim=4", "dense(11008", "rotary=10000)", "a table of its own"]),
        ("mistral", " --set num_key_value_heads=1", ["window=4096", "dense(14336", "eps=1e-6", "32000 words"]),
        ("qwen2", " --set num_key_value_heads=null", ["kv_heads=2", "dense(22016", "rotary=10000)", "151936 words"]),
        ("qwen3", " --set num_key_value_heads=2", ["head_dim=128", "qk_norm=true", "silu", "151936 words"]),
    ] {
        sandbox.write("config.json", json!({"model_type": family}).to_string());
        let notes = sandbox.json(&format!("signal --config . {TINY}{flags}"))["notes"].to_string();
        assert!(parts.iter().all(|part| notes.contains(part)), "{notes}");
    }
}

/// Each is as transformers 5 reads it.
#[test]
fn rotary_keys_that_disagree_are_settled_as_in_transformers() {
    let llama3 = json!({"rope_type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4});
    let mut with_length = llama3.clone();
    with_length["original_max_position_embeddings"] = json!(32);
    let linear = json!({"rope_type": "linear", "factor": 2});
    let sandbox = Sandbox::new();
    for (family, mut config, expected) in [
        ("llama", json!({"original_max_position_embeddings": 64, "rope_scaling": with_length}), "rotary_long=64)"),
        ("llama", json!({"rope_scaling": llama3, "max_position_embeddings": 96}), "rotary_long=96)"),
        ("llama", json!({"rope_scaling": llama3}), "rotary_long=2048)"),
        ("qwen2", json!({"rope_scaling": llama3}), "rotary_long=32768)"),
        ("qwen3", json!({"rope_scaling": llama3}), "rotary_long=32768)"),
        ("mistral", json!({"rope_scaling": llama3}), "rotary_long=131072,"),
        ("llama", json!({"rope_scaling": {}, "rope_parameters": linear}), "rotary_factor=2)"),
        ("llama", json!({"rope_scaling": {"rope_type": "default", "type": "linear", "factor": 2}}), "rotary=10000)"),
        ("llama", json!({"rope_scaling": {"type": "default", "rope_type": "linear", "factor": 2}}), "rotary_factor=2)"),
    ] {
        (config["model_type"], config["num_key_value_heads"]) = (json!(family), json!(2));
        (config["vocab_size"], config["intermediate_size"]) = (json!(9), json!(8));
        sandbox.write("config.json", config.to_string());
        let network = sandbox.json(&format!("signal --config . {TINY}"))["results"][0]["network"].to_string();
        assert!(network.contains(expected), "{config}: {network}");
    }
}

#[test]
fn a_config_for_other_code_is_refused_until_the_user_insists() {
    let sandbox = Sandbox::new();
    let config =
        |class: &str| json!({"model_type": "gpt2", "vocab_size": 9, "auto_map": {class: "own.Model"}}).to_string();
    sandbox.write("config.json", config("AutoModelForCausalLM"));
    sandbox.refuses("signal --config .", 2, "regardless, add --set auto_map=null");
    let insisted = sandbox.json(&format!("signal --config . {TINY} --set auto_map=null"));
    sandbox.write("config.json", config("AutoTokenizer"));
    assert_eq!(sandbox.json(&format!("signal --config . {TINY}"))["results"][2]["rms"], insisted["results"][2]["rms"]);
    sandbox.write("config.json", json!({"model_type": "mamba"}).to_string());
    sandbox.refuses("signal --config . --set model_type=llama", 2, "own model_type 'mamba' is not modelled");
}

#[test]
fn the_answer_names_the_tokens_and_says_how_near_they_are_to_merging() {
    let sandbox = Sandbox::new();
    // With a bias b, the cosine is b²/(1 + b²): 0.09, 0.8, 0.986 and 0.9975.
    for (bias, words) in [(0.3, "stay apart"), (2.0, "are alike"), (8.4, "nearly merge"), (20.0, "tokens merge")] {
        let notes =
            sandbox.json(&format!("signal --network dense(bias={bias}) --tokens 7 --trials 20"))["notes"].take();
        assert!(
            notes[0].as_str().unwrap().starts_with("On 7 tokens,") && notes[1].to_string().contains(words),
            "{notes}"
        );
        assert!(notes.to_string().contains("within one network"));
    }
    let notes = sandbox.json("signal --network dense --width 8,9 --tokens 7 --trials 2")["notes"].take();
    assert_eq!(notes[0], "With width=8, on 7 tokens:");
}

/// For φ = x on one token, ln rms² is a sum of 61 logarithms of χ²₈/8, whose mean is ψ(4) − ln 4 = −0.13018 and whose
/// median is within 0.05 of it. Each interval misses that under once in 20 seeds, and over 3 of 8 do once in 3,000.
#[test]
fn what_is_withheld_depends_on_no_seed_and_the_median_stands_in() {
    let (sandbox, median, mut misses) = (Sandbox::new(), (-0.5 * 61.0 * 0.13018f64).exp(), 0);
    for (seed, trials) in [2, 2, 3, 5, 9, 10, 30, 100].into_iter().enumerate() {
        let report = sandbox
            .json(&format!("signal --depth 60 --width 8 -a x --tokens 1 --trials {trials} --seed {seed} --out {seed}"));
        let last = |field: &str| report["results"][60][field].as_f64();
        assert!(
            last("rms").is_none() && report["notes"][0].to_string().contains("in the median network"),
            "{}",
            report["notes"]
        );
        assert!(sandbox.read(&format!("{seed}/signal.caption.txt")).contains("the median with its 95% interval"));
        misses += usize::from(!(last("rms_median_low")..last("rms_median_high")).contains(&Some(median)));
    }
    assert!(misses <= 3);
    let line =
        "signal --network 4*residual(layernorm,attention(heads=2,sigma=10),dense) --width 32 --tokens 4 --trials 10";
    assert!((8..12).all(|seed| sandbox.json(&format!("{line} --seed {seed}"))["results"][1]["gradient"].is_null()));
}

#[test]
fn what_is_not_modelled_is_refused_by_name() {
    let sandbox = with_config("small-llama");
    sandbox.write("list.json", "[1]");
    sandbox.write("points.csv", "0.5,1\n2,0.1\n");
    sandbox.write("cut.json", "{\n\"model_type\": ");
    sandbox.write("bare.json", "{}");
    sandbox.write("huge.json", std::fs::read(format!("{REFERENCE}/configs/llama-70b.json")).unwrap());
    for (flags, cause) in [
        (". --set model_type=mamba", "model_type 'mamba' is not modelled"),
        (". --set num_local_experts=8", "num_local_experts of 8"),
        (". --set partial_rotary_factor=0.5", "partial_rotary_factor"),
        (". --set rope_scaling={\"rope_type\":\"longrope\",\"factor\":4}", "rope_type 'longrope'"),
        (". --set rope_scaling.type=linear", "has no rope_parameters.factor"),
        (". --set rope_scaling.factor=2", "does not change this model"),
        (". --set hidden_act=prelu", "hidden_act of 'prelu'"),
        (". --set initialiser_range=1", "did you mean 'initializer_range'?"),
        (". --set initializer_range=0", "initializer_range must be a number"),
        (". --set hidden_size=2.5", "hidden_size must be a whole number"),
        (". --set num_key_value_heads=3", "not a multiple of its num_key_value_heads"),
        (". --set head_dim=3", "an even head_dim"),
        (". --set num_hidden_layers=1e9", "may be up to 571"),
        (". --set num_hidden_layers=1 --set num_hidden_layers=2", "twice"),
        (". --set num_hidden_layers", "KEY=VALUE"),
        (". --set pad_token_id=50", "outside its vocab_size"),
        (". --set model_type=gpt2 --set n_head=4 --set n_positions=8", "embeddings for 8 positions"),
        (". --set model_type=gpt2 --set scale_attn_weights=false", "scale_attn_weights of false"),
        (". --set model_type=bert --set is_causal=true", "is_causal of true"),
        (". --token-ids 3,50", "the id 50"),
        (". --tokens 1", "at least 2 tokens"),
        (". --tokens 51", "vocab_size is 50"),
        (". --tokens 1e9", "there may be 32768"),
        (". --tokens 3 --token-ids 1,2", "cannot go with"),
        (". --inputs points.csv", "--inputs"),
        (". --depth 3", "with --set"),
        (
            "huge.json --tokens 4096 --set num_hidden_layers=40 --set hidden_size=1e6 --set head_dim=128",
            "GiB of memory",
        ),
        ("list.json", "not a JSON object"),
        ("cut.json", "line 2"),
        ("bare.json", "has no model_type"),
        ("missing", "cannot read missing"),
    ] {
        sandbox.refuses(&format!("signal --config {flags}"), 2, cause);
    }
    for (line, cause) in [
        ("signal", "needs a --config"),
        ("signal --network attention", "it needs heads"),
        ("signal --network attention(heads=3)", "cannot split a width of 256 into 3 heads"),
        ("signal --network attention(heads=4,kv_heads=3)", "cannot share"),
        ("signal --network attention(heads=4,causal=maybe)", "causal is true or false"),
        ("signal --network attention(heads=4,casual=true)", "did you mean 'causal'?"),
        ("signal --network attention(heads=4,sigma=1e4)", "f32 cannot follow"),
        ("signal --network L*dense(sigma=1/sqrt(l)) --depth 3", "has a lower-case l"),
        ("kernel --network dense,l*(relu,dense) --depth 3", "has a lower-case l"),
        ("width --network dense,map(x/l) --depth 3", "has a lower-case l"),
        ("signal --network dense --set a=1", "need a --config"),
        ("signal --network dense --width 1:40:40", "up to 32 settings"),
        ("width --network dense,attention(heads=2)", "'attention(heads=2)' mixes the columns"),
    ] {
        sandbox.refuses(line, 2, cause);
    }
}

/// A pad that comes first stays zero in every block, where the norms' ε would make its gradient overflow.
#[test]
fn a_leading_pad_adds_only_a_column_of_zeros() {
    let line = "signal --config . --set num_hidden_layers=40 --set initializer_range=1 --token-ids 0,5,5 --trials 4";
    let report = with_config("small-llama3").json(line);
    let results = report["results"].as_array().unwrap();
    // The two other tokens start equal.
    assert!(results[0]["cosine"].is_null() && results[0]["kurtosis"].is_number());
    assert!(results[1..].iter().all(|result| result["gradient_median"].as_f64() > Some(0.0)));
}

/// With these weights the law is known. Through `scale(1e-20)` the gradient leaves f32. The bar of 3% is over 5
/// standard errors.
#[test]
fn any_network_has_a_row_for_each_repeat_and_gradients_of_any_size() {
    let sandbox = Sandbox::new();
    let report = sandbox
        .json("signal --network dense(sigma=2),3*(scale(1e-20),scale(2)),relu --width 4000 --tokens 200 --trials 6");
    let results = report["results"].as_array().unwrap();
    let assert_near = |layer: usize, field: &str, expected: f64| {
        let found = results[layer][field].as_f64().unwrap();
        assert_close(found / expected, 1.0, 0.03, (layer, field));
    };
    assert_eq!(results.len(), 6);
    [(0, 1.0), (1, 2.0), (4, 16e-60), (5, 16e-60 / 2f64.sqrt())]
        .into_iter()
        .for_each(|(layer, rms)| assert_near(layer, "rms", rms));
    assert_near(5, "kurtosis", 6.0);
    assert_near(5, "cosine", std::f64::consts::FRAC_1_PI);
    // |Σ gⱼhⱼᵀ|² is N/2T from the terms j = j, and 1/2π from the slopes' covariance with the inputs' products.
    assert_near(1, "gradient", 8e-60 * (4000.0 / 400.0 + 0.5 * std::f64::consts::FRAC_1_PI).sqrt());
    assert!(
        results
            .iter()
            .all(|result| result["entropy"].is_null() && result["gradient"].is_null() == (result["layer"] != 1))
    );

    let report = sandbox.json("signal --depth 2 -a sign --trials 5");
    assert!(
        report["warnings"][0].as_str().unwrap().contains("there are no gradients")
            && report["results"][2]["rms"] == 1.0
    );
    let report = sandbox.json("signal --depth 100 --width 8 -a x --trials 300");
    let last = &report["results"][100];
    assert!(
        last["rms"].is_null()
            && last["rms_low"].as_f64() > Some(0.0)
            && report["warnings"].to_string().contains("rare networks")
    );
}

/// The tokens are copies of one point, so a network's 12,800 values are only 200 independent ones. The slopes and
/// orders of 40 runs must then scatter as their errors say, which correct code fails to do under once in 1,000 streams.
#[test]
fn the_tails_errors_come_from_the_variation_between_networks() {
    let mut signal = Signal::default();
    (signal.network, signal.inputs) = (Some("dense".into()), points(&[[1.0, 2.0]; 64]));
    (signal.widths, signal.trials) = (vec![200], Some(30));
    let (mut scores, mut order_scores, mut covered) = (Vec::new(), Vec::new(), 0);
    for seed in 0..40 {
        signal.seed = seed;
        let result = signal.run(&on(Backend::Cpu)).unwrap().results()[1];
        scores.push((result.get("slope") - result.get("slope_normal")) / result.get("slope_se"));
        order_scores.push((result.get("order") - result.get("order_normal")) / result.get("order_se"));
        // P(|z| ≥ 2) for 200 normals over their own rms, by Student's law.
        let at_two = result.records("curve")[32];
        covered += usize::from(
            at_two.get("t") == 2.0
                && (at_two.get("log10_p_low")..at_two.get("log10_p_high")).contains(&0.04523f64.log10()),
        );
    }
    let spreads =
        [scores, order_scores].map(|scores| (scores.iter().map(|score| score * score).sum::<f64>() / 40.0).sqrt());
    assert!(spreads.iter().all(|spread| (0.6..1.8).contains(spread)) && covered >= 33, "{spreads:?} {covered}");
}

#[test]
fn sweeps_shard_merge_and_resume_with_no_config_file() {
    let sandbox = with_config("small-gpt2");
    let line = "signal --config . --set initializer_range=.3,0.006 --set num_hidden_layers=1,2 --tokens 4";
    let whole = sandbox.json(&format!("{line} --trials 300 --out whole"));
    let alone = sandbox.json("signal --config . --set initializer_range=0.006 --set n_layer=2 --tokens 4 --trials 300");
    let results = whole["results"].as_array().unwrap();
    assert_eq!((results.len(), &results[9]["setting"]), (10, &json!("initializer_range=0.006, num_hidden_layers=2")));
    assert_eq!(results[9]["curve"], alone["results"][2]["curve"]);
    assert!(sandbox.path("whole/signal.png").exists() && sandbox.path("whole/signal_tails.png").exists());
    assert!(sandbox.read("whole/signal.csv").starts_with("setting,initializer_range,num_hidden_layers,network"));
    (0..2).for_each(|shard| drop(sandbox.json(&format!("{line} --trials 150 --shard {shard}/2 --out parts"))));
    std::fs::remove_file(sandbox.path("config.json")).unwrap();
    sandbox.json("merge parts --out merged");
    for (resumed, whole) in
        sandbox.json("resume merged --trials 300")["results"].as_array().unwrap().iter().zip(results)
    {
        assert_eq!(resumed["curve"], whole["curve"]);
        assert_close(resumed["rms"].as_f64().unwrap() / whole["rms"].as_f64().unwrap(), 1.0, 1e-12, &whole["layer"]);
    }
}

#[test]
#[ignore = "twenty seconds"]
fn sweep_with_no_count_a_run_ends_by_itself() {
    let report = with_config("small-gpt2").json("signal --config . --threads 1");
    assert!(report["complete"] == true && report["results"][0]["trials"].as_u64() >= Some(2));
}
