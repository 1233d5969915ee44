//! Values that the platform, an autoscaler or the user's `ignore_changes` owns, and blind spots.

use serde_json::json;
use undrift_core::declared::IgnoreChanges;
use undrift_core::finding::{Origin, Severity};

use crate::case::{Case, recorded};

#[test]
fn clocks_sizes_and_revisions_move_by_themselves() {
    for (type_name, attribute, before, after) in [
        ("aws_db_instance", "latest_restorable_time", json!("10:00"), json!("10:05")),
        ("aws_db_instance", "status", json!("available"), json!("backing-up")),
        (
            "aws_efs_file_system",
            "size_in_bytes",
            json!([{"value": 1000}]),
            json!([{"value": 2000}]),
        ),
        ("aws_redshift_cluster", "cluster_revision_number", json!("1"), json!("2")),
        ("google_project_iam_member", "etag", json!("aaa"), json!("bbb")),
    ] {
        let found =
            recorded(type_name, json!({attribute: before})).compare(&json!({attribute: after}));
        assert!(
            found.differences.is_empty() && !found.excuses.is_empty(),
            "{type_name}: {found:#?}"
        );
    }
    recorded("aws_db_instance", json!({"status": "available", "tags": {"etag": "a"}}))
        .drifts(json!({"status": "stopped"}), "status: 'available' -> 'stopped'")
        .drifts(json!({"tags": {"etag": "b"}}), "tags.etag: 'a' -> 'b'");
}

#[test]
fn ignore_changes_holds_for_its_path_alone() {
    let compute = |desired: u8, max: u8| json!({"compute_resources": [{"desired_vcpus": desired, "max_vcpus": max}]});
    let case = recorded("aws_batch_compute_environment", compute(0, 16))
        .ignoring("compute_resources.0.desired_vcpus");
    case.quiet(compute(8, 16), "ignore_changes")
        .drifts(compute(8, 64), "compute_resources[0].max_vcpus: 16 -> 64");
    Case { ignore_changes: IgnoreChanges::All, ..case }.quiet(compute(8, 64), "ignore_changes");
}

#[test]
fn a_platforms_key_is_excused_unless_the_code_declares_it() {
    let link = json!({"hidden-link:/app": "Resource"});
    let added = recorded("azurerm_application_insights", json!({"tags": {}}))
        .compare(&json!({"tags": link}));
    assert!(added.differences.is_empty() && added.excuses.len() == 1, "{added:#?}");
    recorded("azurerm_application_insights", json!({"tags": link}))
        .code(json!({"tags": link}))
        .drifts(json!({"tags": {}}), "tags['hidden-link:/app']: 'Resource' -> null");
}

#[test]
fn a_label_added_by_hand_shows_only_among_the_effective_ones() {
    let labels = json!({"labels": {"a": "1"}, "terraform_labels": {"a": "1"}, "effective_labels": {"a": "1"}});
    let live =
        json!({"effective_labels": {"a": "1", "debug": "true", "goog-dataproc-location": "eu"}});
    recorded("google_storage_bucket", labels)
        .drifts(live.clone(), "labels.debug: null -> 'true'")
        .ranks(live, Severity::Low, "labels");
}

#[test]
fn an_autoscaler_may_move_a_count_within_its_bounds() {
    let sizes = |desired: u8, max: u8| json!({"scaling_config": [{"desired_size": desired, "min_size": 2, "max_size": max}]});
    let group = recorded("aws_eks_node_group", sizes(3, 6)).code(sizes(3, 6));
    let found = group.compare(&sizes(5, 6));
    assert!(found.differences.is_empty(), "{found:#?}");
    assert!(found.excuses[0].warning.as_ref().unwrap().contains("back from 5 to 3"));
    group
        .drifts(sizes(3, 20), "scaling_config[0].max_size: 6 -> 20")
        .drifts(sizes(7, 6), "scaling_config[0].desired_size: 3 -> 7");
}

#[test]
fn a_service_is_only_scaled_if_something_scales_it() {
    let service = recorded(
        "aws_ecs_service",
        json!({"cluster": "arn:aws:ecs:r:1:cluster/main", "name": "web", "desired_count": 2}),
    );
    service.drifts(json!({"desired_count": 4}), "desired_count: 2 -> 4");
    let target = json!({"resource_id": "service/main/web", "scalable_dimension": "ecs:service:DesiredCount", "min_capacity": 1, "max_capacity": 5});
    service
        .beside("aws_appautoscaling_target", target)
        .drifts(json!({"desired_count": 4}), "")
        .drifts(json!({"desired_count": 9}), "desired_count: 2 -> 9");
}

#[test]
fn an_attribute_that_an_older_provider_lacked_is_no_drift_unless_it_is_dangerous() {
    let upgraded = json!({"id": "nat-1", "availability_mode": null, "publicly_accessible": null});
    let case =
        Case { stored: Some(json!({"id": "nat-1"})), ..recorded("aws_nat_gateway", upgraded) };
    case.quiet(json!({"availability_mode": "zonal"}), "provider-upgrade")
        .drifts(json!({"publicly_accessible": true}), "publicly_accessible: null -> true");
}

#[test]
fn a_minor_upgrade_is_the_clouds_doing_and_a_major_one_is_not() {
    for (before, after, automatic, origin) in [
        ("15.4", "15.10", true, Origin::Provider),
        ("8.0.35", "8.0.40", true, Origin::Provider),
        ("8.0.35", "8.4.1", true, Origin::Unknown),
        ("15.4", "16.1", true, Origin::Unknown),
        ("15.4", "15.3", true, Origin::Unknown),
        ("15.4", "15.7", false, Origin::Unknown),
    ] {
        let case = recorded(
            "aws_db_instance",
            json!({"engine_version": before, "auto_minor_version_upgrade": automatic}),
        );
        let found = case.compare(&case.with(json!({"engine_version": after}))).differences;
        assert_eq!(
            (found[0].origin, found[0].severity == Severity::Low),
            (origin, origin == Origin::Provider),
            "{before} to {after}"
        );
    }
}

#[test]
fn live_that_the_code_has_caught_up_with_is_no_drift() {
    recorded("aws_cloudwatch_log_group", json!({"retention_in_days": 30}))
        .code(json!({"retention_in_days": "7"}))
        .quiet(json!({"retention_in_days": 7}), "matches-code")
        .drifts(json!({}), "")
        .drifts(json!({"retention_in_days": 1}), "retention_in_days: 30 -> 1");
}

#[test]
fn a_computed_hash_is_the_only_sign_of_edited_code() {
    let function = json!({"source_code_hash": "H1", "code_sha256": "H1", "last_modified": "1"});
    let case = recorded("aws_lambda_function", function);
    case.drifts(json!({"code_sha256": "H2", "last_modified": "2"}), "code_sha256: 'H1' -> 'H2'");
    case.ignoring("code_sha256")
        .quiet(json!({"code_sha256": "H2", "last_modified": "2"}), "ignore_changes");
}

#[test]
fn a_version_is_noise_beside_the_change_that_moved_it_and_evidence_alone() {
    recorded("aws_ssm_parameter", json!({"description": "a", "version": 1, "has_value_wo": true}))
        .drifts(json!({"description": "b", "version": 2}), "description: 'a' -> 'b'")
        .drifts(json!({"version": 3}), "version: 1 -> 3");
    // Where the value can be compared, a write that restored it is nothing.
    recorded("aws_ssm_parameter", json!({"version": 1}))
        .quiet(json!({"version": 3}), "ssm-parameter-rewritten");
}

#[test]
fn a_password_that_no_api_returns_is_a_blind_spot_and_never_emptied() {
    let case =
        recorded("azurerm_mssql_server", json!({"administrator_login_password": "fake-secret"}));
    let found = case.compare(&json!({"administrator_login_password": ""}));
    assert!(found.differences.is_empty(), "{found:#?}");
    assert_eq!(found.blind_spots[0].0.to_string(), "administrator_login_password");
}
