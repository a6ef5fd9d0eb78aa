//! The pieces of text that families share. An absent key has the default of its class in transformers 5.

use super::config::{COUNT, Config, EPSILON, FLAG, POSITIVE, SIZE, WHOLE, WORD, WORDS};
use super::families::Transformer;
use super::positions::Rope;
use super::recipe::{Init, Recipe, Role, exact};
use crate::compute::network::MAX_LAYERS;
use crate::error::{Result, bad_input, quoted, require};
use crate::network::signal::language_model::{Kind, LanguageModel};

/// Llama's. A block with experts has more, and its model is held to the limit on all layers.
const MATRICES_IN_A_BLOCK: usize = 7;
/// x(1 + tanh y)/2 = x sigmoid(2y), which has no cancellation.
const GELU_BY_TANH: &str = "map(x*sigmoid(1.5957691216057308*(x+0.044715*x^3)))";

/// A family's defaults.
#[derive(Clone, Copy)]
pub struct Usual {
    pub vocabulary: usize,
    pub width: usize,
    pub inner: usize,
    pub depth: usize,
    pub heads: usize,
    pub kv_heads: Option<usize>,
    pub head_dim: Option<usize>,
    /// The norm's layer, the key of its ε, and that ε.
    pub norm: (&'static str, &'static str, f64),
    /// The activation's key and name.
    pub activation: [&'static str; 2],
    pub positions: usize,
    pub rope_theta: f64,
    /// The outer `None` is for a family that draws its pad like any other word.
    pub pad: Option<Option<i64>>,
    pub is_tied: bool,
}

pub const LLAMA: Usual = Usual {
    vocabulary: 32000,
    width: 4096,
    inner: 11008,
    depth: 32,
    heads: 32,
    kv_heads: None,
    head_dim: None,
    norm: rms_norm(1e-6),
    activation: ["hidden_act", "silu"],
    positions: 2048,
    rope_theta: 1e4,
    pad: Some(None),
    is_tied: false,
};

pub const fn rms_norm(epsilon: f64) -> (&'static str, &'static str, f64) {
    ("rmsnorm", "rms_norm_eps", epsilon)
}

/// What a family is asked to write.
#[derive(Clone, Copy)]
pub struct Order<'a> {
    pub family: &'a str,
    pub config: &'a Config,
    pub recipe: &'a Recipe,
    pub tokens: usize,
}

pub struct Blocks<'a> {
    pub config: &'a Config,
    order: Order<'a>,
    usual: Usual,
    /// The recipe that the user's changes are made to.
    pub init: Init,
    pub width: usize,
    pub depth: usize,
    pub heads: usize,
    pub epsilon: String,
    pub norm: String,
}

/// The shortest shift under which a list repeats itself. A list that does not repeat has its own length.
fn period<T: PartialEq>(list: &[T]) -> usize {
    (1..list.len()).find(|&shift| list[shift..] == list[..list.len() - shift]).unwrap_or(list.len())
}

/// One text that stands for each block's own.
pub fn in_turn(texts: Vec<String>) -> String {
    let run = |alike: &[String]| {
        if alike.len() == 1 { format!("({})", alike[0]) } else { format!("{}*({})", alike.len(), alike[0]) }
    };
    let runs = Vec::from_iter(texts[..period(&texts)].chunk_by(|a, b| a == b).map(run));
    if runs.len() == 1 { texts[0].clone() } else { format!("cycle({})", runs.join(", ")) }
}

pub fn window(size: Option<usize>) -> String {
    size.map_or(String::new(), |size| format!(", window={size}"))
}

impl<'a> Blocks<'a> {
    pub fn new(order: Order<'a>, usual: Usual) -> Result<Self> {
        let (config, (norm, epsilon_key, epsilon)) = (order.config, usual.norm);
        let (depth, most) = (config.get("num_hidden_layers", usual.depth, COUNT)?, MAX_LAYERS / MATRICES_IN_A_BLOCK);
        require!(
            depth <= most,
            "the config's {} may be up to {most}, not {depth}",
            config.own_name("num_hidden_layers")
        );
        let (width, heads) =
            (config.get("hidden_size", usual.width, SIZE)?, config.get("num_attention_heads", usual.heads, SIZE)?);
        let epsilon = exact(config.get(epsilon_key, epsilon, EPSILON)?);
        Ok(Self {
            config,
            order,
            usual,
            init: order.recipe.init,
            width,
            depth,
            heads,
            norm: format!("{norm}(eps={epsilon})"),
            epsilon,
        })
    }

    pub fn std(&self, role: Role, fan_in: usize) -> Result<String> {
        Ok(self.order.recipe.std(self.init, role, self.config, [self.width, self.depth, fan_in])?.0)
    }

    /// From the stream to this many neurons.
    fn widening(&self, role: Role, neurons: &str) -> Result<String> {
        Ok(format!("dense({neurons}, std={})", self.std(role, self.width)?))
    }

    /// From this many neurons to the stream.
    pub fn narrowing(&self, role: Role, neurons: usize) -> Result<String> {
        Ok(format!("dense(std={})", self.std(role, neurons)?))
    }

    fn activation(&self) -> Result<&'static str> {
        let [key, usual] = self.usual.activation;
        let name = self.config.get(key, usual.to_owned(), WORD)?;
        Ok(match name.as_str() {
            "gelu_new" | "gelu_fast" | "gelu_accurate" | "gelu_pytorch_tanh" | "gelu_python_tanh" => GELU_BY_TANH,
            "gelu_python" => "gelu",
            "quick_gelu" => "map(x*sigmoid(1.702*x))",
            "swish" => "silu",
            "relu2" => "map(relu(x)^2)",
            "leaky_relu" => "leaky_relu(0.01)",
            "linear" => "map(x)",
            _ => ["gelu", "silu", "relu", "relu6", "mish", "tanh", "sigmoid"]
                .into_iter()
                .find(|&same| same == name)
                .ok_or_else(|| bad_input!("the config's {key} of {} is not modelled", quoted(&name)))?,
        })
    }

    pub fn inner(&self) -> Result<usize> {
        self.config.get("intermediate_size", self.usual.inner, SIZE)
    }

    /// A feed-forward branch with no gate, which is 4N wide unless a width is given.
    pub fn plain(&self, inner: Option<usize>) -> Result<String> {
        let up = self.widening(Role::Up, &inner.map_or("4N".into(), |inner| inner.to_string()))?;
        Ok(format!("{up}, {}, {}", self.activation()?, self.narrowing(Role::Down, inner.unwrap_or(4 * self.width))?))
    }

    pub fn gated(&self, inner: usize) -> Result<String> {
        let [gate, up] = [Role::Gate, Role::Up].map(|role| self.widening(role, &inner.to_string()));
        Ok(format!("product(({}, {}), {}), {}", gate?, self.activation()?, up?, self.narrowing(Role::Down, inner)?))
    }

    pub fn head_dim(&self) -> Result<usize> {
        Ok(self.config.optional("head_dim", self.usual.head_dim, SIZE)?.unwrap_or(self.width / self.heads))
    }

    /// Attention whose heads split the stream, with more arguments after a comma, and its output matrix.
    pub fn splitting(&self, arguments: &str) -> Result<String> {
        let (Self { width, heads, .. }, [width_key, heads_key]) =
            (self, ["hidden_size", "num_attention_heads"].map(|key| self.config.own_name(key)));
        require!(
            width.is_multiple_of(*heads),
            "the config's {width_key} of {width} is not a multiple of its {heads_key}, {heads}"
        );
        Ok(format!(
            "attention(heads={heads}, std={}{arguments}), {}",
            self.std(Role::Qkv, *width)?,
            self.narrowing(Role::AttentionOut, *width)?
        ))
    }

    /// Causal attention whose heads share keys and values, with more arguments for each block, and its output matrix.
    pub fn grouped(&self, arguments: impl Fn(usize) -> Result<String>) -> Result<String> {
        let (heads, head_dim, std) = (self.heads, self.head_dim()?, self.std(Role::Qkv, self.width)?);
        let kv_heads = self.config.optional("num_key_value_heads", self.usual.kv_heads, SIZE)?.unwrap_or(heads);
        require!(
            heads.is_multiple_of(kv_heads),
            "the config's num_attention_heads of {heads} is not a multiple of its num_key_value_heads, {kv_heads}"
        );
        let shared = format!("heads={heads}, kv_heads={kv_heads}, head_dim={head_dim}, std={std}, causal=true");
        let each = (0..self.depth)
            .map(|block| Ok(format!("attention({shared}{})", arguments(block)?)))
            .collect::<Result<_>>()?;
        Ok(format!("{}, {}", in_turn(each), self.narrowing(Role::AttentionOut, heads * head_dim)?))
    }

    /// As an argument after a comma. `name` is that of its flag.
    pub fn qk_norm(&self, name: &str) -> String {
        format!(", {name}=true, eps={}", self.epsilon)
    }

    /// For heads of this size, all of whose neurons turn.
    pub fn rope(&self, head_dim: usize) -> Result<Rope<'a>> {
        let (base, usual_positions) =
            (self.config.get("rope_theta", self.usual.rope_theta, POSITIVE)?, self.usual.positions as f64);
        Ok(Rope {
            config: self.config,
            objects: &["rope_parameters"],
            base,
            dims: [head_dim; 2],
            usual_positions,
            tokens: self.order.tokens,
        })
    }

    /// As arguments after a comma, like the next two.
    pub fn rotary(&self) -> Result<String> {
        Ok(format!(", {}", self.rope(self.head_dim()?)?.arguments()?))
    }

    /// Where only a share of each head turns.
    pub fn partly_rotary(&self, rope: Rope<'_>, usual_share: f64) -> Result<String> {
        let (share, head_dim) = (self.config.get("partial_rotary_factor", usual_share, EPSILON)?, rope.dims[0]);
        require!(share <= 1.0, "the config's share of rotary neurons may be up to 1, not {share}");
        match (share * head_dim as f64) as usize {
            0 => Ok(String::new()),
            dim => Ok(format!(", {}", Rope { dims: [head_dim, dim], ..rope }.arguments()?)),
        }
    }

    /// Where sliding blocks have their own keys, and a base of their own by default.
    pub fn rotary_of_kind(&self, is_sliding: bool, sliding_base: f64) -> Result<String> {
        let rope = self.rope(self.head_dim()?)?;
        let (objects, base): (&[&str], _) = match is_sliding {
            true => (&["rope_parameters.sliding_attention"], sliding_base),
            false => (&["rope_parameters", "rope_parameters.full_attention"], rope.base),
        };
        let base = self.config.get(&format!("{}.rope_theta", objects[objects.len() - 1]), base, POSITIVE)?;
        Ok(format!(", {}", Rope { objects, base, ..rope }.arguments()?))
    }

    /// Whether each block's attention slides, by `layer_types` or else by the family's own rule.
    pub fn sliding(&self, usually: impl Fn(usize) -> bool) -> Result<Vec<bool>> {
        let Some(kinds) = self.config.optional("layer_types", None, WORDS)? else {
            return Ok((0..self.depth).map(usually).collect());
        };
        let is_sliding = |kind: &String| match kind.as_str() {
            "full_attention" => Ok(false),
            "sliding_attention" => Ok(true),
            _ => Err(bad_input!("the config's layer_types has {}, which is not modelled", quoted(kind))),
        };
        self.for_each_block("layer_types", kinds.iter().map(is_sliding).collect::<Result<_>>()?)
    }

    /// A list of another length, as after a change of the depth, goes on if it has repeated itself.
    pub fn for_each_block(&self, key: &str, list: Vec<bool>) -> Result<Vec<bool>> {
        let period = Some(period(&list)).filter(|period| (1..=list.len().div_ceil(2)).contains(period));
        let period = period.or((list.len() == self.depth).then_some(self.depth));
        let period = period
            .ok_or_else(|| bad_input!("the config's {key} has {} entries for {} blocks", list.len(), self.depth))?;
        Ok((0..self.depth).map(|block| list[block % period]).collect())
    }

    pub fn pre_norm(&self, branches: [String; 2]) -> String {
        branches.map(|branch| format!("residual({}, {branch})", self.norm)).join(", ")
    }

    /// As PyTorch reads it: from the end if it is negative.
    fn pad(&self, vocabulary: usize) -> Result<Option<usize>> {
        let given = self.usual.pad.map(|usual| self.config.optional("pad_token_id", usual, WHOLE)).transpose()?;
        let (Some(id), size) = (given.flatten(), vocabulary as i64) else { return Ok(None) };
        require!((-size..size).contains(&id), "the config's pad_token_id of {id} is outside its vocab_size of {size}");
        Ok(Some(id.rem_euclid(size) as usize))
    }

    /// With a table of words, and nothing else around the blocks.
    pub fn encoder(&self, block: String) -> Result<Transformer> {
        let vocabulary = self.config.get("vocab_size", self.usual.vocabulary, SIZE)?;
        let model = LanguageModel {
            family: self.order.family.into(),
            vocabulary,
            std: self.outer_std(Role::Embedding)?,
            pad: self.pad(vocabulary)?,
            norm: self.norm.clone(),
            part_of: self.config.part_of.clone(),
            ..LanguageModel::default()
        };
        Ok(Transformer { network: format!("{}*({block})", self.depth), width: self.width, depth: self.depth, model })
    }

    /// The same, with a head.
    pub fn decoder(&self, block: String) -> Result<Transformer> {
        let (mut made, is_tied) =
            (self.encoder(block)?, self.config.get("tie_word_embeddings", self.usual.is_tied, FLAG)?);
        made.model.kind = Kind::Decoder { is_tied };
        made.model.own_head_std =
            (!is_tied).then(|| self.outer_std(Role::Head)).transpose()?.filter(|&std| std != made.model.std);
        Ok(made)
    }

    fn outer_std(&self, role: Role) -> Result<f64> {
        Ok(self.order.recipe.std(self.init, role, self.config, [self.width, self.depth, self.width])?.1)
    }
}
