//! `signal` on the models that people pre-train: recipes, pasted networks, experts, and files as the hub has them.

use serde_json::{Value, json};

use crate::signal::{TINY, with_config};
use crate::support::*;

/// One thread adds the networks in one order, so that every digit is the same.
fn results(sandbox: &Sandbox, flags: &str) -> Vec<Value> {
    let report = sandbox.json(&format!("signal --trials 3 --threads 1 {flags}"));
    report["results"].as_array().unwrap().clone()
}

fn numbers(results: &[Value]) -> Value {
    json!(Vec::from_iter(results.iter().map(|result| {
        ["rms", "gradient", "logit", "load", "gradient_total", "loss"].map(|field| &result[format!("{field}_median")])
    })))
}

#[test]
fn the_printed_network_gives_the_same_model_beside_its_config() {
    for (name, recipe) in
        [("deepseek_v3", "torchtitan"), ("gemma3_text", "neox"), ("gpt_neox", "megatron"), ("roberta", "transformers")]
    {
        let (sandbox, flags) =
            (with_config(&format!("small-{name}")), format!("--config . --tokens 5 --init {recipe}"));
        let own = results(&sandbox, &flags);
        let pasted =
            results(&sandbox, &format!("{flags} --network {}", own[0]["network"].as_str().unwrap().replace(' ', "")));
        assert_eq!(numbers(&pasted), numbers(&own), "{name}");
    }
    let notes = Sandbox::new().json("signal --network dense --trials 2")["notes"].to_string();
    assert!(notes.contains("independent standard normals"), "{notes}");
}

#[test]
fn changes_of_single_roles_make_a_named_recipe() {
    let sandbox = with_config("small-llama");
    let changed = results(&sandbox, "--config . --std down=r/sqrt(2*L) --std attention_out=r/sqrt(6) --std all=0.3");
    assert_eq!(numbers(&changed), numbers(&results(&sandbox, "--config . --init megatron")));
    let by_fan_in = results(&sandbox, "--config . --std all=1/sqrt(fan_in)");
    assert!(
        by_fan_in[0]["network"].as_str().unwrap().ends_with("dense(std=1/sqrt(40))))"),
        "{}",
        by_fan_in[0]["network"]
    );
}

#[test]
fn branches_and_heads_that_start_at_zero_still_have_gradients() {
    let sandbox = with_config("small-llama");
    let closed = results(&sandbox, "--config . --std down=0 --std attention_out=0");
    assert!(
        closed.iter().all(|result| result["rms_median"] == closed[0]["rms_median"])
            && closed[1]["gradient_median"].as_f64() > Some(0.0)
    );
    // Every word is as likely, and the head's gradient is (p − y)hᵀ for two tokens of which the first has a target.
    let last = results(&sandbox, "--config . --std head=0 --tokens 2").remove(3);
    assert_close(last["loss"].as_f64().unwrap(), 50f64.ln(), 1e-5, "the loss");
    assert_close(last["gradient_total"].as_f64().unwrap(), (24.0 * 49.0 / 50.0f64).sqrt(), 1e-4, "the gradient");
}

#[test]
fn numbers_may_depend_on_the_block_and_the_width() {
    let sandbox = Sandbox::new();
    let sizes = results(&sandbox, "--network 2*(3*scale(block),cycle(scale(N/8),scale(1/block))) --width 16");
    let size = |layer: usize| sizes[layer]["rms"].as_f64().unwrap();
    assert_close(size(1) / size(0), 12.0, 1e-4, "the first repeat");
    assert_close(size(2) / size(1), 3.0, 1e-4, "the second");
    let of_heads =
        |heads: &str| numbers(&results(&sandbox, &format!("--network attention(heads={heads}) --width 128")));
    assert_eq!(of_heads("N/64"), of_heads("2"));
    sandbox.json("kernel --network dense,attention(heads=N/4) --width 8");
    sandbox.json("train --network dense,relu,scale(1/sqrt(N)) --widths 8,16 --steps 1 --trials 2");
    sandbox.refuses("width --network dense,scale(1/N)", 2, "depends on N");
}

/// Each band is over 5 standard errors wide.
#[test]
fn the_load_is_that_of_even_chances_on_independent_tokens_and_the_most_on_equal_ones() {
    let sandbox = Sandbox::new();
    // The larger side of 16 fair coins has a mean of 8 + 8·C(16, 8)/2¹⁶.
    let report = sandbox.json("signal --network experts(count=2,top=1,dense) --width 512 --tokens 16 --trials 3000");
    assert_close(report["results"][1]["load"].as_f64().unwrap(), 1.0 + 12870.0 / 65536.0, 0.015, "the load");
    sandbox.write("same.csv", "1,2,3\n".repeat(6));
    let equal = results(&sandbox, "--network dense,experts(count=8,top=2,dense) --inputs same.csv");
    assert!(equal[1]["load"].is_null());
    assert_close(equal[2]["load"].as_f64().unwrap(), 4.0, 1e-12, "the load of equal tokens");
}

#[test]
fn a_sweep_starts_with_one_row_for_each_setting() {
    let sandbox = with_config("small-mixtral");
    let output = sandbox.run("signal --config . --init transformers,neox --tokens 4,12 --trials 40 --dpi 50 --out run");
    let text = String::from_utf8(output.stdout).unwrap();
    let table = Vec::from_iter(text.lines().take_while(|line| !line.is_empty()));
    let headings = ["growth", "last cosine", "entropy", "largest logit", "gradient ratio", "load", "loss"];
    assert!(
        table.len() == 5
            && headings.iter().all(|name| table[0].contains(name))
            && table[4].starts_with("init=neox, tokens=12"),
        "{text}"
    );
    let alone = sandbox.json("signal --config . --init neox --tokens 4 --trials 40")["results"][3].take();
    let swept = sandbox.json("report run")["results"][11].take();
    assert!(swept["tokens"] == 4 && swept["loss_median"] == alone["loss_median"]);
}

#[test]
fn configs_and_ids_are_read_as_the_hub_and_tokenisers_save_them() {
    let sandbox = with_config("small-gemma3_text");
    let (text, expected) = (sandbox.read("config.json"), numbers(&results(&sandbox, "--config . --token-ids 0,1,2,1")));
    let inner = text.replace("\"model_type\": \"gemma3_text\",", "\"time_step_limit\": [0.0, Infinity], \"x\": NaN,");
    for folder in ["snapshots/old", "snapshots/new", "refs"] {
        std::fs::create_dir_all(sandbox.path(format!("models--a--b/{folder}"))).unwrap();
    }
    sandbox.write(
        "models--a--b/snapshots/new/config.json",
        format!("{{\"model_type\": \"gemma3\", \"text_config\": {inner}}}"),
    );
    sandbox.refuses("signal --config models--a--b", 2, "2 snapshots");
    sandbox.write("models--a--b/refs/main", "new");
    for ids in [
        "0 1 2\r\n1\r\n",
        "\u{feff}0,1,2,1",
        "[[0, 1, 2, 1]]",
        "{\"input_ids\": [0, 1, 2, 1], \"attention_mask\": [1, 1, 1, 1]}",
    ] {
        sandbox.write("ids.txt", ids);
        assert_eq!(numbers(&results(&sandbox, "--config models--a--b --token-ids ids.txt")), expected, "{ids}");
    }
    assert!(sandbox.json("signal --config models--a--b --trials 2")["notes"].to_string().contains("text_config"));
}

/// The first is how transformers 5 saves what the second says.
#[test]
fn each_kind_of_block_has_its_own_rotary_keys() {
    let (sandbox, scaling) = (Sandbox::new(), json!({"rope_type": "linear", "factor": 8, "rope_theta": 70}));
    let newer = json!({"rope_parameters": {"full_attention": scaling, "sliding_attention": {"rope_type": "default", "rope_theta": 5}}});
    for mut config in
        [newer, json!({"rope_theta": 70, "rope_local_base_freq": 5, "rope_scaling": {"type": "linear", "factor": 8}})]
    {
        (config["model_type"], config["sliding_window_pattern"], config["num_key_value_heads"]) =
            (json!("gemma3_text"), json!(2), json!(1));
        sandbox.write("config.json", config.to_string());
        let network =
            sandbox.json(&format!("signal --config . {TINY} --set vocab_size=9"))["results"][0]["network"].to_string();
        assert!(
            network.contains("rotary=5, window=4096)") && network.contains("rotary=70, rotary_factor=8)"),
            "{network}"
        );
    }
}

#[test]
fn what_a_recipe_or_a_family_cannot_do_is_refused_by_name() {
    for (name, flags, cause) in [
        ("llama", "--init kaiming", "megatron"),
        ("llama", "--std dwon=1", "did you mean 'down'?"),
        ("llama", "--std down", "ROLE=EXPRESSION"),
        ("llama", "--std down=1-block", "must be a number from 0"),
        ("llama", "--std all=1/block", "the embedding is outside the blocks"),
        ("llama", "--std router=1", "has no router"),
        ("llama", "--std up=1 --network dense", "only the embedding and the head"),
        ("llama", "--init torchtitan --set initializer_range=1", "does not change"),
        ("llama", "--token-ids missing.txt", "cannot read missing.txt"),
        ("gemma2", "--std head=1", "tied"),
        ("gemma2", "--network dense(2N)", "must have the width N"),
        ("gemma2", "--set use_bidirectional_attention=true", "use_bidirectional_attention"),
        ("mixtral", "--set output_router_logits=true", "balancing loss"),
        ("mixtral", "--set vocab_size=5000 --tokens 3000", "up to 2048 tokens"),
        ("qwen3_moe", "--set max_position_embeddings=8", "dynamic"),
        ("deepseek_v3", "--set scoring_func=softmax", "scoring_func"),
        ("roberta", "--tokens 11", "embeddings for 10 positions"),
    ] {
        with_config(&format!("small-{name}")).refuses(&format!("signal --config . {flags}"), 2, cause);
    }
    let sandbox = Sandbox::new();
    sandbox.write("nan.json", "{\"model_type\": \"gpt2\", \"n_inner\": NaN}");
    sandbox.write("bare.json", "{}");
    for (line, cause) in [
        ("signal --config nan.json", "n_inner must be a whole number from 1 to 4194304, not 'NaN'"),
        ("signal --config bare.json", "--set model_type=llama"),
        ("signal --depth 2 --init neox", "need a --config"),
        ("signal --network scale(block)", "only inside a repeat"),
        ("signal --network cycle(relu,tanh)", "a repeat around it"),
        ("signal --network 1e15*(0*scale(block))", "20000 layers"),
        ("signal --network experts(count=4,top=5,dense)", "top must be from 1 to 4"),
        (
            "signal --network experts(count=4,top=1,residual(attention(heads=2)))",
            "cannot have attention or experts inside",
        ),
        ("train --network dense,experts(count=4,top=1,dense)", "experts"),
    ] {
        sandbox.refuses(line, 2, cause);
    }
}
