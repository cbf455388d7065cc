//! The objects that Ironhand asks a cluster for.

use ironhand_docker::Pull;
use serde_json::{Map, Value, json};

use crate::docker::CAPABILITIES;
use crate::{OpenError, Options, short_digest};

pub(super) const CONTAINER: &str = "sandbox";
pub(super) const WORK_FOLDER: &str = "/workspace";
pub(super) const EXECUTOR_FOLDER: &str = "/.ironhand";
/// On every pod of Ironhand's. Its value is the conversation's id.
pub(super) const LABEL: &str = "ironhand/conversation";
/// An annotation that changes with the pod's settings.
pub(super) const FINGERPRINT: &str = "ironhand/settings";
/// As the first process, bash also collects orphans.
const IDLE: &str = "trap exit TERM; while sleep 3600 & wait $!; do :; done";

pub(super) fn pod(name: &str, image: &str, options: &Options) -> Result<Value, OpenError> {
    let (settings, sandbox) = (&options.kubernetes, &options.sandbox);
    let mut limits = settings.limits.clone();
    limits.extend(options.memory_bytes(false).map(|bytes| ("memory".into(), format!("{}Mi", bytes >> 20))));
    limits.extend(sandbox.max_cpus.map(|cpus| ("cpu".into(), format!("{:.0}m", cpus.0 * 1000.0))));
    let label = |text: &String| {
        let wrong =
            || OpenError::Settings(format!("kubernetes.node_selector has `{text}`; write it as KEY=VALUE"));
        text.split_once('=').map(|(key, value)| (key.trim().into(), value.trim().into())).ok_or_else(wrong)
    };
    let tolerate = |text: &String| match text.split_once('=') {
        Some((key, value)) => json!({"key": key.trim(), "value": value.trim()}),
        None => json!({"key": text.trim(), "operator": "Exists"}),
    };
    let user = settings.user.filter(|&user| user != 0);
    let work_volume = match &settings.volume_claim {
        Some(claim) => json!({"name": "workspace", "persistentVolumeClaim": {"claimName": claim}}),
        None => json!({"name": "workspace", "emptyDir": {}}),
    };
    // An image that is worked on in place may have files of its own where the copy would go.
    let work_mount = options.image.directory.is_none().then_some(("workspace", WORK_FOLDER));
    let mounts = work_mount.into_iter().chain([("executor", EXECUTOR_FOLDER)]);
    let spec = json!({
        "restartPolicy": "Never",
        "activeDeadlineSeconds": settings.deadline.0.as_secs().max(1),
        "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": false,
        "enableServiceLinks": false,
        "runtimeClassName": settings.runtime_class,
        "nodeSelector": settings.node_selector.iter().map(label).collect::<Result<Map<_, _>, _>>()?,
        "tolerations": settings.tolerations.iter().map(tolerate).collect::<Value>(),
        "imagePullSecrets": settings.pull_secrets.iter().map(|name| json!({"name": name})).collect::<Value>(),
        "securityContext": {
            "seccompProfile": {"type": "RuntimeDefault"},
            "runAsUser": settings.user,
            "runAsGroup": user,
            "fsGroup": user,
            "runAsNonRoot": user.map(|_| true),
        },
        "volumes": [work_volume, {"name": "executor", "emptyDir": {}}],
        "containers": [{
            "name": CONTAINER,
            "image": image.trim(),
            "imagePullPolicy": match options.image.pull {
                Pull::Always => "Always",
                Pull::Never => "Never",
                _ => "IfNotPresent",
            },
            "command": ["bash", "-c", IDLE],
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "resources": {"requests": settings.requests, "limits": limits},
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "capabilities": {"drop": ["ALL"], "add": user.is_none().then_some(CAPABILITIES)},
            },
            "volumeMounts": mounts.map(|(name, path)| json!({"name": name, "mountPath": path})).collect::<Value>(),
        }],
    });
    let fingerprint = short_digest(format!("{spec} {}", sandbox.has_own_network()));
    let labels = json!({"app.kubernetes.io/managed-by": "ironhand", LABEL: options.name});
    let metadata = json!({"name": name, "labels": labels, "annotations": {FINGERPRINT: fingerprint}});
    Ok(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}))
}

/// Allows the pod no traffic at all. The pod owns it, so the cluster removes the two together.
pub(super) fn isolation(pod: &Value) -> Value {
    let own = &pod["metadata"];
    let owner = json!({"apiVersion": "v1", "kind": "Pod", "name": own["name"], "uid": own["uid"]});
    let name = format!("ironhand-{}", owner["uid"].as_str().unwrap_or_default());
    json!({
        "apiVersion": "networking.k8s.io/v1",
        "kind": "NetworkPolicy",
        "metadata": {"name": name, "ownerReferences": [owner]},
        "spec": {"podSelector": {"matchLabels": {LABEL: own["labels"][LABEL]}}, "policyTypes": ["Ingress", "Egress"]},
    })
}
