//! Seeded properties of the comparison, over made-up schemas and values.

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use undrift_core::path::{AttrPath, Step};
use undrift_core::schema::{Attribute, Block, Schema, Type};

use crate::case::{Case, recorded};

/// Names that knowledge files speak of, so that their rules are in play, and some that none does.
const NAMES: &[&str] = &[
    "a",
    "b",
    "name",
    "etag",
    "tags",
    "password",
    "policy",
    "version",
    "status",
    "ingress",
    "inline_policy",
    "desired_count",
];
const TYPES: &[&str] = &[
    "example_thing",
    "aws_security_group",
    "aws_iam_role",
    "aws_ssm_parameter",
    "aws_ecs_service",
    "azurerm_example",
];

fn config() -> Config {
    Config {
        cases: 400,
        rng_seed: RngSeed::Fixed(20_260_101),
        failure_persistence: None,
        ..Config::default()
    }
}

fn block(ty: impl Strategy<Value = Type>) -> impl Strategy<Value = Block> {
    let attribute = ty.prop_map(|ty| Attribute { ty, optional: true, ..Attribute::default() });
    btree_map(select(NAMES).prop_map(String::from), attribute, 1..5)
        .prop_map(|attributes| Block { attributes })
}

fn any_type() -> impl Strategy<Value = Type> {
    select(vec![Type::Bool, Type::Number, Type::String, Type::String]).prop_recursive(
        3,
        16,
        4,
        |inner| {
            let boxed = inner.clone().prop_map(Box::new);
            prop_oneof![
                boxed.clone().prop_map(Type::List),
                boxed.clone().prop_map(Type::Set),
                boxed.prop_map(Type::Map),
                block(inner).prop_map(Type::Object)
            ]
        },
    )
}

fn value_of(ty: &Type) -> BoxedStrategy<Value> {
    match ty {
        Type::Bool => any::<bool>().prop_map(Value::from).boxed(),
        Type::Number => (0..5u8).prop_map(Value::from).boxed(),
        Type::List(item) | Type::Set(item) => {
            vec(value_of(item), 0..4).prop_map(Value::from).boxed()
        }
        Type::Map(entry) => {
            btree_map(select(NAMES), value_of(entry), 0..3).prop_map(Value::from_iter).boxed()
        }
        Type::Object(block) => {
            let field = |(name, attribute): (&String, &Attribute)| {
                (Just(name.clone()), value_of(&attribute.ty))
            };
            block
                .attributes
                .iter()
                .map(field)
                .collect::<Vec<_>>()
                .prop_map(Value::from_iter)
                .boxed()
        }
        _ => {
            let policy = json!({"Statement": [{"Effect": "Allow", "Action": ["s3:Get", "s3:Put"], "Principal": {"AWS": "111122223333"}}]});
            let texts =
                ["", "x", "Y", "10.0.0.0/8", "/subscriptions/S/resourceGroups/G", r#"{"k":[1,2]}"#]
                    .map(Value::from);
            select([&texts[..], &[policy.to_string().into()]].concat()).boxed()
        }
    }
}

fn any_resource() -> impl Strategy<Value = (&'static str, Block, Value)> {
    (select(TYPES), block(any_type())).prop_flat_map(|(type_name, block)| {
        (Just(type_name), Just(block.clone()), value_of(&Type::Object(block)))
    })
}

/// The same value as a provider might send it back.
fn respell(ty: &Type, value: &Value, in_block: bool) -> Value {
    match (ty, value) {
        _ if in_block && [json!([]), json!({}), json!("")].contains(value) => Value::Null,
        (Type::Set(item), Value::Array(items)) => {
            items.iter().rev().map(|it| respell(item, it, false)).collect()
        }
        (Type::List(item), Value::Array(items)) => {
            items.iter().map(|it| respell(item, it, false)).collect()
        }
        (Type::Map(entry), Value::Object(entries)) => {
            entries.iter().map(|(key, it)| (key, respell(entry, it, false))).collect()
        }
        (Type::Object(block), _) => block
            .attributes
            .iter()
            .map(|(name, it)| (name, respell(&it.ty, &value[name], true)))
            .collect(),
        (_, Value::Number(number)) => number.as_f64().into(),
        (_, Value::String(id)) if id.starts_with('/') => id.to_lowercase().into(),
        (_, Value::String(json)) if json.starts_with('{') => json
            .replace(r#""s3:Get","s3:Put""#, r#""S3:PUT", "s3:Get""#)
            .replace(r#""111122223333""#, r#"["arn:aws:iam::111122223333:root"]"#)
            .replace('{', "{ ")
            .into(),
        _ => value.clone(),
    }
}

fn leaves(path: AttrPath, value: &Value) -> Vec<AttrPath> {
    match value {
        Value::Array(items) => {
            items.iter().enumerate().flat_map(|(at, item)| leaves(path.index(at), item)).collect()
        }
        Value::Object(fields) => {
            fields.iter().flat_map(|(name, field)| leaves(path.key(name), field)).collect()
        }
        _ => vec![path],
    }
}

fn case(type_name: &'static str, block: &Block, value: &Value) -> Case {
    Case {
        schema: Some(Schema { version: 0, block: block.clone() }),
        ..recorded(type_name, value.clone())
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_value_never_differs_from_itself_or_its_respelling((type_name, block, value) in any_resource()) {
        let case = case(type_name, &block, &value);
        let same = case.compare(&value);
        prop_assert!(same.differences.is_empty() && same.excuses.is_empty(), "{same:#?}");
        let respelled = case.compare(&respell(&Type::Object(block), &value, false));
        prop_assert!(respelled.differences.is_empty(), "{respelled:#?}");
    }

    #[test]
    fn a_changed_leaf_is_reported_or_listed_as_suppressed(
        (type_name, block, value) in any_resource(), which: Index, with_schema: bool, ignored: bool,
    ) {
        let all = leaves(AttrPath::default(), &value);
        prop_assume!(!all.is_empty());
        let path = which.get(&all);
        let mut live = value.clone();
        let leaf = path.0.iter().fold(&mut live, |holder, step| match step {
            Step::Key(name) => &mut holder[name],
            Step::Index(at) => &mut holder[at],
        });
        *leaf = match &*leaf {
            Value::Bool(flag) => (!flag).into(),
            Value::Number(_) => 99.into(),
            _ => "changed".into(),
        };

        let mut case = case(type_name, &block, &value).code(value.clone());
        case.schema = case.schema.filter(|_| with_schema);
        let found = if ignored { case.ignoring(path.root()) } else { case }.compare(&live);
        let reported = found.differences.iter().flat_map(|it| &it.changes).any(|it| it.path.root() == path.root());
        let listed = found.excuses.iter().any(|it| it.path.root() == path.root());
        prop_assert!(if ignored { listed && !reported } else { reported || listed }, "{path}: {found:#?}");
        // No rule excuses a configured value of a type that nothing is known about.
        prop_assert!(reported || ignored || type_name != "example_thing", "{path}: {found:#?}");
    }
}
