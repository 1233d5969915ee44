//! Operators, conditionals and indexing, on values.

use hcl_edit::expr::{BinaryOperator, UnaryOperator};

use super::value::{Data, MappingKind, Marks, Outcome, SequenceKind, Unknown, Value, unify};

pub(super) fn unary(operator: UnaryOperator, operand: Value) -> Value {
    let inputs = [operand];
    Value::derive(&inputs, || match operator {
        UnaryOperator::Neg => Ok(inputs[0].number()?.negate().into()),
        UnaryOperator::Not => Ok((!inputs[0].boolean()?).into()),
    })
}

pub(super) fn binary(
    operator: BinaryOperator,
    left: Value,
    right: impl FnOnce() -> Value,
) -> Value {
    use BinaryOperator as Op;
    if matches!(operator, Op::And | Op::Or) {
        return logical(operator == Op::Or, left, right);
    }
    let inputs = [left, right()];
    let [left, right] = &inputs;
    // Whether a collection is null can be told without knowing what is in it.
    if matches!(operator, Op::Eq | Op::NotEq)
        && inputs.iter().any(Value::is_null)
        && inputs.iter().all(|input| input.as_unknown().is_none())
    {
        let equal = left.is_null() && right.is_null();
        return Value::rearrange(&inputs, || Ok((equal == (operator == Op::Eq)).into()));
    }
    Value::derive(&inputs, || {
        if matches!(operator, Op::Eq | Op::NotEq) {
            return Ok((left.equals(right)? == (operator == Op::Eq)).into());
        }
        let (a, b) = (left.number()?, right.number()?);
        Ok(match operator {
            Op::Less => (a < b).into(),
            Op::LessEq => (a <= b).into(),
            Op::Greater => (a > b).into(),
            Op::GreaterEq => (a >= b).into(),
            Op::Plus => a.add(b)?.into(),
            Op::Minus => a.add(b.negate())?.into(),
            Op::Mul => a.multiply(b)?.into(),
            Op::Div => a.divide(b)?.into(),
            _ => a.remainder(b)?.into(),
        })
    })
}

/// Either operand alone decides the result if it equals `decisive`.
fn logical(decisive: bool, left: Value, right: impl FnOnce() -> Value) -> Value {
    let decides = |value: &Value| matches!(value.data, Data::Bool(it) if it == decisive);
    let left = to_boolean(left);
    if decides(&left) || left.fails() {
        return left;
    }
    let right = to_boolean(right());
    if decides(&right) {
        return right.marked(&left.marks);
    }
    // Behind an unknown guard, an error may never be reached.
    let right = if left.as_unknown().is_some() { unreached(right) } else { right };
    Value::derive(&[left, right], || Ok((!decisive).into()))
}

pub(super) fn to_boolean(value: Value) -> Value {
    let inputs = [value];
    Value::derive(&inputs, || Ok(inputs[0].boolean()?.into()))
}

/// The result is converted to the type that it shares with the one that is not chosen.
pub(super) fn choose(condition: Value, yes: Value, no: Value) -> Value {
    let condition = to_boolean(condition);
    let Data::Bool(holds) = condition.data else {
        return Value::derive(&[condition, unreached(yes), unreached(no)], || Ok(Value::null()));
    };
    let pair = if holds { [yes, no] } else { [no, yes] };
    let [chosen, other] = &pair;
    let converted = match (&chosen.data, &other.data) {
        _ if other.fails() || chosen.fails() => None,
        (Data::Sequence(SequenceKind::Tuple, all), Data::Unknown(_)) => {
            Some(Value::from(Data::Sequence(SequenceKind::Untyped, all.clone())))
        }
        (Data::Mapping(MappingKind::Object, all), Data::Unknown(_)) => {
            Some(Value::from(Data::Mapping(MappingKind::Untyped, all.clone())))
        }
        // Types are only partly tracked here, so a mismatch is no proof of an error.
        _ => unify(&pair).ok().and_then(|both| both.into_iter().next()),
    };
    converted
        .unwrap_or_else(|| chosen.clone())
        .marked(&Marks::join([&chosen.marks, &condition.marks]))
}

/// Keeps what a value lacks, but not its errors.
fn unreached(value: Value) -> Value {
    if value.fails() { Value::null().marked(&Marks::join(value.all_marks())) } else { value }
}

pub(super) fn attribute(source: Value, name: &str) -> Value {
    let inputs = [source];
    Value::rearrange(&inputs, || {
        field(&inputs[0], name, || format!("there is no attribute `{name}`"))
    })
}

pub(super) fn index(source: Value, key: Value) -> Value {
    let inputs = [source, key];
    let [source, key] = &inputs;
    Value::rearrange(&inputs, || {
        if matches!(source.data, Data::Mapping(..)) {
            return field(source, &key.text()?, || "a key is not in its map".to_owned());
        }
        let item = source.ordered_items()?.get(key.natural()?);
        item.cloned().ok_or_else(|| Unknown::invalid("an index is past the end of its list"))
    })
}

fn field(source: &Value, name: &str, absent: impl FnOnce() -> String) -> Outcome {
    source.fields()?.get(name).cloned().ok_or_else(|| lacks(source, absent()))
}

/// The outcome of asking a map or an object for a key that it does not have.
pub(super) fn lacks(source: &Value, why: String) -> Unknown {
    match source.data {
        Data::Mapping(MappingKind::Resource, _) => Unknown::because(format!("{why} in state")),
        _ => Unknown::invalid(why),
    }
}
