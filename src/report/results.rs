//! A command's results, as its own structs. Their JSON is many times as large, so it is made one result at a time.

use std::any::Any;
use std::fmt;
use std::panic::RefUnwindSafe;
use std::sync::{Arc, OnceLock};

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

trait List: Any + Send + Sync + RefUnwindSafe {
    fn json(&self) -> Box<dyn Iterator<Item = Value> + '_>;
}

impl<T: Serialize + Send + Sync + RefUnwindSafe + 'static> List for Vec<T> {
    fn json(&self) -> Box<dyn Iterator<Item = Value> + '_> {
        Box::new(self.iter().map(|result| json!(result)))
    }
}

#[derive(Clone)]
pub struct Results {
    typed: Arc<dyn List>,
    all_json: OnceLock<Vec<Value>>,
}

impl Results {
    pub fn new<T: Serialize + Send + Sync + RefUnwindSafe + 'static>(results: Vec<T>) -> Self {
        Self { typed: Arc::new(results), all_json: OnceLock::new() }
    }

    /// `None` if they are of another type.
    pub fn of<T: 'static>(&self) -> Option<&[T]> {
        let typed: &dyn Any = &*self.typed;
        typed.downcast_ref::<Vec<T>>().map(Vec::as_slice)
    }

    pub fn json(&self) -> impl Iterator<Item = Value> {
        self.typed.json()
    }

    /// Kept from then on.
    pub fn all_json(&self) -> &[Value] {
        self.all_json.get_or_init(|| self.json().collect())
    }
}

impl Serialize for Results {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.json())
    }
}

impl fmt::Debug for Results {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_list().entries(self.json()).finish()
    }
}
