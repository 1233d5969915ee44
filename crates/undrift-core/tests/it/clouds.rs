//! What the Google, Azure and Kubernetes knowledge files make of typical changes, with no schema and
//! no code. Noise is paired with a near miss that must be reported.

use serde_json::json;
use undrift_core::finding::Severity::{Critical, High, Low, Medium};

use crate::case::recorded;

#[test]
fn a_project_has_googles_own_bindings() {
    let binding = |role: &str, member: &str| json!([{ "role": role, "members": [member] }]);
    let agent = |domain| {
        binding(
            "roles/run.serviceAgent",
            &format!("serviceAccount:service-1@{domain}.iam.gserviceaccount.com"),
        )
    };
    let member = |project| json!({ "project": project, "role": "roles/viewer", "member": format!("group:{project}@example.com") });
    recorded("google_project", json!({ "project_id": "shop", "iam_bindings": null }))
        .beside("google_project_iam_member", member("shop"))
        .beside("google_project_iam_member", member("other"))
        .check("/iam_bindings", agent("serverless-robot-prod"), None)
        .check("/iam_bindings", agent("somebody-else"), Some(High))
        .check("/iam_bindings", binding("roles/viewer", "group:Shop@example.com"), None)
        .check("/iam_bindings", binding("roles/viewer", "group:other@example.com"), Some(High))
        .check(
            "/iam_bindings",
            binding("roles/editor", "serviceAccount:1@cloudservices.gserviceaccount.com"),
            None,
        )
        .check(
            "/iam_bindings",
            binding("roles/editor", "user:visitor@example.com"),
            Some(Critical),
        );
}

#[test]
fn gke_clusters_and_their_pools() {
    let cluster = |autopilot| {
        let attributes = json!({
            "project": "shop", "location": "europe-west1", "name": "main", "enable_autopilot": autopilot,
            "node_pool": [],
            "master_authorized_networks_config": [{
                "gcp_public_cidrs_access_enabled": false,
                "cidr_blocks": [{ "cidr_block": "192.0.2.0/24" }, { "cidr_block": "198.51.100.0/24" }],
            }],
        });
        recorded("google_container_cluster", attributes)
    };
    let pool = json!({
        "project": "shop", "location": "europe-west1", "name": "web",
        "cluster": "projects/shop/locations/europe-west1/clusters/main",
        "node_count": 2, "autoscaling": [{ "min_node_count": 1, "max_node_count": 5, "total_max_node_count": 0 }],
    });
    let ranges = "/master_authorized_networks_config/0/cidr_blocks";
    cluster(false)
        .beside("google_container_node_pool", pool.clone())
        .check("/node_pool", json!([{ "name": "web" }]), None)
        .check("/node_pool", json!([{ "name": "pool-1" }]), Some(Medium))
        .check(ranges, json!([{ "cidr_block": "198.51.100.0/24" }]), Some(Low))
        .check(&format!("{ranges}/0/cidr_block"), json!("0.0.0.0/0"), Some(Critical))
        .check("/master_authorized_networks_config", json!([]), Some(Critical));
    cluster(true).check("/node_pool", json!([{ "name": "pool-1" }]), None);
    recorded("google_container_node_pool", pool).check("/node_count", json!(5), None).check(
        "/node_count",
        json!(6),
        Some(Medium),
    );
}

#[test]
fn cloud_sql_grows_its_disk_only_when_told_to() {
    let instance = |grows| {
        let settings = json!({
            "version": 3, "disk_size": 10, "disk_autoresize": grows,
            "ip_configuration": [{ "authorized_networks": [], "ipv4_enabled": true }],
        });
        recorded(
            "google_sql_database_instance",
            json!({ "self_link": "orders", "settings": [settings] }),
        )
    };
    let anyone = json!([{ "name": "temporary", "value": "0.0.0.0/0" }]);
    instance(true)
        .check("/settings/0/version", json!(4), None)
        .check("/settings/0/disk_size", json!(15), None)
        .check("/settings/0/ip_configuration/0/ipv4_enabled", json!(false), Some(Low))
        .check("/settings/0/ip_configuration/0/authorized_networks", anyone, Some(Critical));
    instance(false).check("/settings/0/disk_size", json!(15), Some(Low));
}

#[test]
fn a_compute_instance() {
    let external = |address| json!([{ "nat_ip": address, "network_tier": "PREMIUM" }]);
    let instance = |access| {
        let metadata = json!({ "ssh-keys": "ops:key", "startup-script": "true" });
        recorded(
            "google_compute_instance",
            json!({ "metadata": metadata, "network_interface": [{ "access_config": access }] }),
        )
    };
    let access = "/network_interface/0/access_config";
    instance(external("192.0.2.1")).check(access, external("192.0.2.2"), None).check(
        access,
        json!([]),
        Some(Low),
    );
    instance(json!([]))
        .check(access, external("192.0.2.2"), Some(High))
        .check("/metadata/ssh-keys", json!("ops:key\nvisitor:key"), Some(High))
        .check("/metadata/startup-script", json!("login fake-secret"), Some(High));
}

#[test]
fn cloud_run_masks_variables_and_notices_a_bare_deployment() {
    let template = json!([{ "containers": [{ "env": [{ "name": "DSN", "value": "old" }] }] }]);
    let attributes =
        json!({ "template": template, "observed_generation": "1", "latest_ready_revision": "r1" });
    recorded("google_cloud_run_v2_service", attributes)
        .check("/observed_generation", json!("2"), None)
        .check("/latest_ready_revision", json!("r2"), Some(Low))
        .check("/template/0/containers/0/env/0/value", json!("fake-secret"), Some(Low));
}

#[test]
fn a_storage_account_read_by_a_reader() {
    let rules = json!([{ "default_action": "Deny", "ip_rules": ["192.0.2.1"] }]);
    let account = || {
        let attributes = json!({ "id": "/a", "primary_access_key": "fake-secret-1", "network_rules": rules, "min_tls_version": "TLS1_2" });
        recorded("azurerm_storage_account", attributes)
    };
    account()
        .check("/primary_access_key", json!(""), None)
        .check("/primary_access_key", json!("fake-secret-2"), Some(Low))
        .check("/min_tls_version", json!("TLS1_0"), Some(Medium))
        .check("/network_rules/0/ip_rules", json!([]), Some(Low))
        .check("/network_rules/0/ip_rules", json!(["192.0.2.1", "192.0.2.2"]), Some(High))
        .check("/network_rules", json!([]), Some(Critical));
    account()
        .beside("azurerm_storage_account_network_rules", json!({ "storage_account_id": "/A" }))
        .check("/network_rules", json!([]), None);
}

#[test]
fn a_vaults_access_policies() {
    let policy = |object, permissions| json!({ "key_vault_id": "/v", "object_id": object, "application_id": "", "secret_permissions": permissions });
    recorded("azurerm_key_vault", json!({ "id": "/v", "access_policy": [] }))
        .code(json!({}))
        .beside("azurerm_key_vault_access_policy", policy("AA", json!(["Get"])))
        .check("/access_policy", json!([policy("aa", json!(["Get"]))]), None)
        .check("/access_policy", json!([policy("bb", json!(["Get"]))]), Some(High));
    recorded("azurerm_key_vault_access_policy", policy("aa", json!(["Get", "List"])))
        .check("/secret_permissions", json!(["list", "get"]), None)
        .check("/secret_permissions", json!(["List"]), Some(Low))
        .check("/secret_permissions", json!(["Get", "List", "Purge"]), Some(High));
}

#[test]
fn subnets_and_routes_belong_to_the_parent_in_their_own_subscription() {
    let child = |subscription, name| {
        json!({
            "id": format!("/subscriptions/{subscription}/x"), "name": name, "resource_group_name": "NET",
            "virtual_network_name": "main", "route_table_name": "main",
        })
    };
    let parent = json!({ "id": "/subscriptions/prod/x", "resource_group_name": "net", "name": "main", "subnet": [], "route": [] });
    recorded("azurerm_virtual_network", parent.clone())
        .beside("azurerm_subnet", child("prod", "web"))
        .beside("azurerm_subnet", child("test", "debug"))
        .check("/subnet", json!([{ "name": "web" }]), None)
        .check("/subnet", json!([{ "name": "debug" }]), Some(Low));
    let route = |name| json!([{ "name": name, "address_prefix": "0.0.0.0/0", "next_hop_type": "Internet" }]);
    recorded("azurerm_route_table", parent)
        .beside("azurerm_route", child("prod", "out"))
        .check("/route", route("out"), None)
        .check("/route", route("aks-lookalike"), Some(Critical));
}

#[test]
fn azure_autoscalers_within_their_bounds() {
    let set = || {
        recorded("azurerm_linux_virtual_machine_scale_set", json!({ "id": "/s", "instances": 2 }))
    };
    let setting = |enabled| json!({ "target_resource_id": "/s", "enabled": enabled, "profile": [{ "capacity": [{ "minimum": 1, "maximum": 4 }] }] });
    set()
        .beside("azurerm_monitor_autoscale_setting", setting(true))
        .check("/instances", json!(4), None)
        .check("/instances", json!(9), Some(Medium));
    set().beside("azurerm_monitor_autoscale_setting", setting(false)).check(
        "/instances",
        json!(4),
        Some(Medium),
    );
    recorded(
        "azurerm_kubernetes_cluster",
        json!({ "default_node_pool": [{ "node_count": 2, "min_count": 1, "max_count": 4 }] }),
    )
    .check("/default_node_pool/0/node_count", json!(3), None)
    .check("/default_node_pool/0/max_count", json!(40), Some(Medium));
}

#[test]
fn a_deployment_under_an_autoscaler() {
    let metadata = json!([{ "namespace": "shop", "name": "web", "resource_version": "1" }]);
    let container = json!({ "env": [{ "name": "DSN", "value": "old" }], "security_context": [{ "privileged": false }] });
    let template =
        json!([{ "metadata": [{ "annotations": {} }], "spec": [{ "container": [container] }] }]);
    let deployment = || {
        recorded(
            "kubernetes_deployment_v1",
            json!({ "metadata": metadata, "spec": [{ "replicas": "2", "template": template }] }),
        )
    };
    let annotations = "/spec/0/template/0/metadata/0/annotations";
    let container = "/spec/0/template/0/spec/0/container/0";
    deployment()
        .check("/metadata/0/resource_version", json!("2"), None)
        .check(annotations, json!({ "kubectl.kubernetes.io/restartedAt": "now" }), None)
        .check(annotations, json!({ "sidecar": "off" }), Some(Low))
        .check(&format!("{container}/env/0/value"), json!("fake-secret"), Some(Low))
        .check(&format!("{container}/security_context/0/privileged"), json!(true), Some(Critical))
        .check("/spec/0/replicas", json!("5"), Some(Medium));
    let spec =
        json!([{ "min_replicas": 2, "max_replicas": 10, "scale_target_ref": [{ "name": "web" }] }]);
    deployment()
        .beside(
            "kubernetes_horizontal_pod_autoscaler_v2",
            json!({ "metadata": metadata, "spec": spec }),
        )
        .check("/spec/0/replicas", json!("5"), None)
        .check("/spec/0/replicas", json!("0"), Some(Medium));
}
