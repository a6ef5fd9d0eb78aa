//! Recipes of initialisation: a standard deviation for each role of matrix. `docs/signal.md` names their sources.

use std::cell::RefCell;

use serde::{Deserialize, Serialize};

use super::config::{Config, POSITIVE};
use crate::error::{Result, bad_input, quoted, require, suggestion};
use crate::network::numbers::{Variables, has, substituted};
use crate::setting::STD;

const USUAL_STD: f64 = 0.02;
const ALL: &str = "all";

/// A framework's standard deviations for a transformer's matrices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Init {
    /// The config's initializer_range r, as transformers draws the family.
    #[default]
    Transformers,
    /// r, but r/√(2L) for the matrices that end a branch. nanoGPT shares it.
    Megatron,
    /// That of its Llama 3, with an embedding of deviation 1, and branches that shrink with the block's number.
    Torchtitan,
    /// GPT-NeoX's small and Wang schemes.
    Neox,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Embedding,
    Qkv,
    AttentionOut,
    Gate,
    Up,
    Down,
    Router,
    Head,
}

impl Role {
    pub fn is_in_a_block(self) -> bool {
        !matches!(self, Self::Embedding | Self::Head)
    }
}

const ROLES: [(&str, Role); 8] = [
    ("embedding", Role::Embedding),
    ("qkv", Role::Qkv),
    ("attention_out", Role::AttentionOut),
    ("gate", Role::Gate),
    ("up", Role::Up),
    ("down", Role::Down),
    ("router", Role::Router),
    ("head", Role::Head),
];

impl Init {
    fn formula(self, role: Role) -> &'static str {
        use Role::{AttentionOut, Down, Embedding, Head, Up};
        match (self, role) {
            (Self::Megatron, AttentionOut | Down) => "r/sqrt(2*L)",
            (Self::Transformers | Self::Megatron, _) => "r",
            (Self::Torchtitan, AttentionOut | Up | Down) => "0.02/sqrt(2*block)",
            (Self::Torchtitan, Embedding) => "1",
            // The deviation of a normal law that is cut at three of its own.
            (Self::Torchtitan, Head) => "0.9866/sqrt(N)",
            (Self::Torchtitan, _) => "0.02",
            (Self::Neox, AttentionOut | Down) => "2/(L*sqrt(N))",
            (Self::Neox, _) => "sqrt(2/(5*N))",
        }
    }
}

/// A named one, with a user's changes.
pub struct Recipe {
    pub init: Init,
    /// A role of `None` is all those that have no change of their own.
    changes: Vec<(Option<Role>, String)>,
    used: RefCell<Vec<Role>>,
}

/// In full, with an exponent if it is very large or small.
pub fn exact(number: f64) -> String {
    format!("{number:?}").trim_end_matches(".0").into()
}

impl Recipe {
    /// Each change is `ROLE=EXPRESSION`.
    pub fn new(init: Init, given: &[String]) -> Result<Self> {
        let mut changes = Vec::new();
        for change in given {
            let (name, formula) = change
                .split_once('=')
                .ok_or_else(|| bad_input!("{STD} takes ROLE=EXPRESSION, not {}", quoted(change)))?;
            let has_list =
                formula.split('(').next().is_some_and(|outside| outside.contains(',')) || formula.contains('=');
            require!(!has_list, "{STD} takes one ROLE=EXPRESSION, and no list; repeat it for more roles");
            let (name, names) = (name.trim().to_lowercase(), || ROLES.iter().map(|(name, _)| *name).chain([ALL]));
            let role = ROLES.iter().find(|(known, _)| *known == name).map(|&(_, role)| role);
            let hint = Some(suggestion(&name, names())).filter(|hint| !hint.is_empty());
            let hint = hint.unwrap_or_else(|| format!("; the roles are {}", Vec::from_iter(names()).join(", ")));
            require!(role.is_some() || name == ALL, "{STD} has no role {}{hint}", quoted(&name));
            require!(changes.iter().all(|(known, _)| *known != role), "{STD} gives {name} twice");
            changes.push((role, formula.trim().to_owned()));
        }
        Ok(Self { init, changes, used: RefCell::default() })
    }

    /// As an expression in N and `block`, and its value in the first block. `sizes` are N, L and the matrix's fan-in.
    pub(super) fn std(
        &self,
        init: Init,
        role: Role,
        config: &Config,
        [width, depth, fan_in]: [usize; 3],
    ) -> Result<(String, f64)> {
        self.used.borrow_mut().push(role);
        let changed =
            [Some(role), None].into_iter().find_map(|wanted| self.changes.iter().find(|(own, _)| *own == wanted));
        let given = changed.map_or(init.formula(role), |(_, formula)| formula);
        let range = if has(given, "r") { config.get("initializer_range", USUAL_STD, POSITIVE)? } else { USUAL_STD };
        let formula = substituted(&substituted(given, "r", &exact(range)), "fan_in", &fan_in.to_string());
        let name = ROLES.iter().find(|(_, own)| *own == role).map_or("", |(name, _)| name);
        require!(
            role.is_in_a_block() || !has(given, "block"),
            "{STD}: the {name} is outside the blocks, so give it an expression of its own that does not use block"
        );
        let at = |block: usize| {
            let value =
                Variables { depth, width: Some(width), needs_width: false, block: Some(block) }.number(&formula);
            value.ok().filter(|value| (0.0..=1e30).contains(value)).ok_or_else(|| {
                bad_input!("{STD}: {} for {name} must be a number from 0 to 1e30, or such an expression in r, N, L, block and fan_in", quoted(given))
            })
        };
        (2..=depth).filter(|_| has(given, "block")).try_for_each(|block| at(block).map(drop))?;
        Ok((substituted(&formula, "L", &depth.to_string()), at(1)?))
    }

    /// The roles that were changed, and that no matrix has taken.
    pub fn unused(&self) -> impl Iterator<Item = (&'static str, Role)> {
        let is_changed = |role: Role| self.changes.iter().any(|(own, _)| *own == Some(role));
        ROLES.into_iter().filter(move |&(_, role)| is_changed(role) && !self.used.borrow().contains(&role))
    }

    pub fn changed_roles(&self) -> impl Iterator<Item = Role> {
        self.changes.iter().filter_map(|(role, _)| *role)
    }
}
