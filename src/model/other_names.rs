//! Functions that people know by name and that are not built in, with what to write for each.

/// Each has the expression that it is.
const EXPRESSIONS: [(&[&str], &str); 19] = [
    (&["relu2", "relu_squared", "squared_relu", "sqrelu"], "relu(x)^2"),
    (&["relu3"], "relu(x)^3"),
    (&["softsign"], "x/(1+abs(x))"),
    (&["hardswish", "hard_swish", "hardsilu"], "x*relu6(x+3)/6"),
    (&["hardsigmoid", "hard_sigmoid"], "relu6(x+3)/6"),
    (&["logsigmoid", "log_sigmoid"], "-softplus(-x)"),
    (&["tanhshrink"], "x-tanh(x)"),
    (&["quick_gelu", "quickgelu"], "x*sigmoid(1.702*x)"),
    (&["gelu_new", "gelu_tanh", "gelu_pytorch_tanh"], "0.5*x*(1+tanh(sqrt(2/pi)*(x+0.044715*x^3)))"),
    (&["prelu"], "leaky_relu(0.25)"),
    (&["lrelu"], "leaky_relu(0.01)"),
    (&["celu"], "elu(x)"),
    (&["erfc"], "1-erf(x)"),
    (&["sinh"], "(exp(x)-exp(-x))/2"),
    (&["cosh"], "(exp(x)+exp(-x))/2"),
    (&["sech"], "2/(exp(x)+exp(-x))"),
    (&["asinh"], "sign(x)*log(abs(x)+sqrt(1+x^2))"),
    (&["expm1"], "exp(x)-1"),
    (&["square"], "x^2"),
];

/// Each has the reason that it is no activation here.
const REASONS: [(&[&str], &str); 5] = [
    (
        &["glu", "swiglu", "geglu", "reglu", "maxout"],
        "it combines two pre-activations, and an activation here takes one",
    ),
    (&["softmax", "softmin", "crelu"], "it acts on a whole layer, and an activation here takes one neuron"),
    (&["rrelu"], "its slope is random; leaky_relu(SLOPE) takes a fixed one"),
    (&["tan", "asin", "acos", "atanh"], "it is not finite on the whole line"),
    (&["sinc"], "write it as an expression in x"),
];

/// What an error adds for such a name.
pub fn advice(name: &str) -> Option<String> {
    let find = |table: &[(&[&str], &'static str)]| {
        table.iter().find(|(names, _)| names.contains(&name)).map(|&(_, text)| text)
    };
    let expression = find(&EXPRESSIONS).map(|expression| format!("; write it as '{expression}'"));
    expression.or_else(|| find(&REASONS).map(|reason| format!("; {reason}")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::activation::Activation;

    #[test]
    fn another_function_is_never_offered_as_a_correction() {
        let refusal = |name: &str| name.parse::<Activation>().unwrap_err().to_string();
        let listed = EXPRESSIONS.iter().chain(&REASONS).flat_map(|(names, _)| names.iter());
        for name in listed.chain(&["relu4", "gelu2", "exp2", "log10", "softshrink", "snake"]) {
            assert!(!refusal(name).contains("did you mean"), "{}", refusal(name));
        }
        assert!(refusal("relu2").ends_with("'relu(x)^2'") && refusal("SwiGLU").contains("two pre-activations"));
        assert!(["sigmiod", "leakey_relu", "tnah"].iter().all(|typo| refusal(typo).contains("did you mean")));
        assert!(EXPRESSIONS.iter().all(|(_, expression)| expression.parse::<Activation>().is_ok()));
    }
}
