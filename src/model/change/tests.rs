use serde_json::json;

use super::*;

fn map() -> ObjectRef {
    Kind::ConfigMap.named("a", "b")
}

fn in_consul(operation: ConsulOperation) -> Change {
    Change::Consul { servers: Kind::Pod.named("a", "server-0"), operation }
}

fn token(policy: &str) -> Change {
    in_consul(ConsulOperation::CreateToken {
        accessor: "1".into(),
        description: "d".into(),
        policy: policy.into(),
    })
}

#[test]
fn no_secret_is_in_a_change_and_no_inverse_makes_one_up() {
    let holding = |text: &str| json!({ "data": { "k": text }, "list": [text] });
    let (old, new) = (holding("abcdef.0123456789oldold"), holding("abcdef.0123456789newnew"));
    for object in [Kind::Secret.named("a", "b"), Kind::EMQX.named("a", "b"), map()] {
        let (patch, delete) = (Change::patch(&object, &old, &new), Change::delete(&object, None));
        let stored = json!([Change::create(&object, &new), patch, delete]).to_string();
        assert!(!stored.contains("0123456789"), "{stored}");
        assert_eq!((patch.diff().len(), patch.inverse(), delete.inverse()), (4, None, None));
    }
}

#[test]
fn a_patch_keeps_only_the_fields_that_differ_and_its_inverse_is_the_patch_back() {
    let before = json!({ "data": { "same": "password", "changed": "1", "gone": "2" } });
    let after = json!({ "data": { "same": "password", "changed": "3" } });
    let patch = Change::patch(&map(), &before, &after);
    assert!(!json!(patch).to_string().contains("password"));
    assert_eq!(patch.inverse().unwrap().diff(), ["+ data.gone: 2", "- data.changed: 3", "+ data.changed: 1"]);
    assert_eq!(patch.inverse().unwrap().inverse(), Some(patch));
}

#[test]
fn a_change_survives_being_stored() {
    let changes = vec![Change::create(&map(), &json!({ "data": { "a.b": "1" } })), token("agent-token")];
    assert_eq!(serde_json::from_value::<Vec<Change>>(json!(changes)).unwrap(), changes);
}

#[test]
fn undo_is_offered_only_where_one_command_does_it() {
    let undo = |change: Change| change.undo().map(|command| command.to_string());
    let patch = |before, after| undo(Change::patch(&map(), &before, &after));
    assert_eq!(undo(Change::create(&map(), &json!({}))).unwrap(), "kubectl delete configmap/b -n a");
    assert_eq!(
        patch(json!({}), json!({ "data": { "k": "1 + 2", "l": "3" } })).unwrap(),
        "kubectl edit configmap/b -n a  # take out data.k: 1 + 2; data.l: 3"
    );
    assert_eq!(patch(json!({ "data": { "k": "1" } }), json!({ "data": { "k": "2" } })), None);
    assert_eq!(patch(json!({}), json!({ "status": { "k": "1" } })), None);
    assert_eq!(patch(json!({}), json!({ "metadata": { "annotations": { "aclctl/k": "1" } } })), None);

    let assign =
        |replaces| undo(in_consul(ConsulOperation::AssignAgentToken { accessor: "1".into(), replaces }));
    assert!(undo(token("agent-token")).unwrap().contains("consul acl token delete -id 1"));
    assert!(assign(false).unwrap().contains(r#"consul acl set-agent-token agent """#));
    assert_eq!(assign(true), None);
}

#[test]
fn what_deletes_restarts_execs_or_grants_everything_is_not_safe() {
    let (pod, set) = (Kind::Pod.named("a", "b"), Kind::StatefulSet.named("a", "b"));
    let annotated = json!({ "metadata": { "annotations": { "k": "1" } } });
    for change in [
        Change::create(&map(), &annotated),
        Change::patch(&set, &json!({}), &annotated),
        token("agent-token"),
    ] {
        assert_eq!(change.least_grade(), Grade::Safe, "{change:?}");
    }
    for change in [
        Change::delete(&map(), None),
        Change::patch(&set, &json!({}), &json!({ "spec": { "replicas": 0 } })),
        Change::patch(&map(), &json!({ "metadata": { "finalizers": ["f"] } }), &json!({ "metadata": {} })),
        Change::Evict { pod: pod.clone() },
        Change::RemoveFile { pod, path: "/f".into() },
        in_consul(ConsulOperation::DeletePeering { peering: "p".into() }),
        token("global-management"),
    ] {
        assert_eq!(change.least_grade(), Grade::OptIn, "{change:?}");
    }
}

#[test]
fn the_inverse_of_a_patch_restores_its_fields_and_keeps_those_of_others() {
    let before = json!({ "metadata": { "name": "b" }, "data": { "changed": "1", "gone": "2" }, "list": [1] });
    let after = json!({ "metadata": { "name": "b", "labels": { "k": "" } }, "data": { "changed": "3" }, "list": [1, 2] });
    let patch = Change::patch(&map(), &before, &after);
    let (Change::Patch { fields, .. }, Some(Change::Patch { fields: back, .. })) = (&patch, patch.inverse())
    else {
        panic!("{patch:?}")
    };
    assert!(fields.iter().all(|field| field.is_in(&after) && !field.is_in(&before)));
    assert!(!fields.iter().all(|field| field.is_in(&crate::model::merged(&after, &json!({ "list": [3] })))));
    let others = json!({ "data": { "other": "4" } });
    let mut object = crate::model::merged(&after, &others);
    for field in back {
        field.apply_to(&mut object);
    }
    assert_eq!(object, crate::model::merged(&before, &others));
}
