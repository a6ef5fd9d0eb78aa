//! Finds the data for Figure 4, and names it.

use std::path::{Path, PathBuf};

use crate::error::{Result, require};
use crate::setting::IMAGES;
use crate::shell::quoted_path;
use crate::{Input, ReadOptions, Ridge};

const FASHION_MNIST: [&str; 10] =
    ["T-shirt/top", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle boot"];
const CIFAR_10: [&str; 10] = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"];

pub struct Images {
    inputs: PathBuf,
    labels: Option<PathBuf>,
    classes: [f64; 2],
    /// Such as "Fashion-MNIST, T-shirt/top against shirt".
    pub name: String,
}

impl Images {
    pub fn find(path: &Path, labels: Option<&Path>, classes: Option<[f64; 2]>) -> Result<Self> {
        require!(path.exists(), "{IMAGES}: there is no {}", path.display());
        let inside = |stem: &str| {
            ["", ".gz"].map(|ending| path.join(format!("{stem}{ending}"))).into_iter().find(|file| file.exists())
        };
        let idx = inside("train-images-idx3-ubyte");
        let classes = classes.unwrap_or(if idx.is_some() { [0.0, 6.0] } else { [0.0, 1.0] });
        let whole_path = path.canonicalize().unwrap_or_else(|_| path.into());
        let mentions = |word: &str| whole_path.to_string_lossy().to_lowercase().contains(word);
        // MNIST's files have the same names and shapes as Fashion-MNIST's, so only the path can tell them apart.
        let known = match labels {
            None if idx.is_some() && mentions("fashion") => Some(("Fashion-MNIST", FASHION_MNIST)),
            None if idx.is_none() => Some(("CIFAR-10", CIFAR_10)),
            _ => None,
        };
        let named = known.and_then(|(data, names)| {
            let [first, second] = classes.map(|class| (0..10).find(|&at| at as f64 == class).map(|at| names[at]));
            Some(format!("{data}, {} against {}", first?, second?))
        });
        Ok(Self {
            inputs: idx.unwrap_or_else(|| path.into()),
            labels: labels.map(Path::to_owned).or_else(|| inside("train-labels-idx1-ubyte")),
            classes,
            name: named.unwrap_or_else(|| whole_path.file_name().unwrap_or_default().display().to_string()),
        })
    }

    pub fn add_to(&self, ridge: &mut Ridge) {
        let file = |path: &PathBuf| Input::file(path, ReadOptions::default());
        (ridge.inputs, ridge.labels) = (Some(file(&self.inputs)), self.labels.as_ref().map(file));
        ridge.class_names = self.classes.map(|class| class.to_string()).into();
    }

    /// The same, as words of a command.
    pub fn flags(&self) -> Vec<String> {
        let [first, second] = self.classes;
        let mut flags =
            vec!["--inputs".into(), quoted_path(&self.inputs), "--classes".into(), format!("{first},{second}")];
        flags.extend(self.labels.iter().flat_map(|labels| ["--labels".into(), quoted_path(labels)]));
        flags
    }
}
