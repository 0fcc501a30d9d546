//! A Service's defaults, and the address and node ports that the server gives it.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::json::{copy, fill, items, items_mut, set, text};
use crate::path::ObjectId;
use crate::server::refusal::Refusal;

pub(super) fn has_address(spec: &Value) -> bool {
    spec["type"] != "ExternalName"
}

fn has_node_ports(spec: &Value) -> bool {
    spec["type"] == "NodePort" || is_balanced(spec)
}

fn is_balanced(spec: &Value) -> bool {
    spec["type"] == "LoadBalancer"
}

pub(super) fn is_external(spec: &Value) -> bool {
    has_node_ports(spec) || (has_address(spec) && !spec["externalIPs"].is_null())
}

pub(super) fn node_ports(spec: &Value) -> impl Iterator<Item = u64> {
    items(&spec["ports"]).iter().filter_map(|it| it["nodePort"].as_u64())
}

pub(super) fn fill_defaults(service: &mut Value) {
    let spec = &mut service["spec"];
    for port in items_mut(spec, "/ports")
        .iter_mut()
        .filter(|it| it["targetPort"] == 0 || it["targetPort"] == "")
    {
        port["targetPort"] = port["port"].clone();
    }
    match text(&spec["sessionAffinity"]) {
        "ClientIP" => fill(spec, "sessionAffinityConfig.clientIP.timeoutSeconds", 10800),
        _ => set(spec, "sessionAffinityConfig", Value::Null),
    }
    fill(spec, "externalTrafficPolicy", is_external(spec).then_some("Cluster"));
    fill(spec, "internalTrafficPolicy", has_address(spec).then_some("Cluster"));
    fill(spec, "allocateLoadBalancerNodePorts", is_balanced(spec).then_some(true));
    let mode = is_balanced(spec).then_some("VIP");
    for ingress in items_mut(service, "/status/loadBalancer/ingress")
        .iter_mut()
        .filter(|it| it["ip"].is_string())
    {
        fill(ingress, "ipMode", mode);
    }
}

/// Gives `new` what its type needs, as `old` had it where that can be. It is refused a node port
/// that one of the `others` has, or another port of its own.
pub(in crate::server) fn allocate<'a>(
    id: &ObjectId,
    old: Option<&Value>,
    new: &mut Value,
    others: impl Iterator<Item = &'a Value>,
    rng: &mut Rng,
) -> Result<(), Refusal> {
    if !is_balanced(&new["spec"]) {
        set(new, "status.loadBalancer", json!({}));
    }
    let spec = &mut new["spec"];
    if let Some(old) = old {
        carry_over(&old["spec"], spec);
    }
    if has_address(spec) {
        let random = || format!("10.{}.{}.{}", rng.u8(96..112), rng.u8(..), rng.u8(1..255));
        let address = spec["clusterIP"].as_str().map_or_else(random, Into::into);
        let is_for_all = address == "None" && spec["selector"].is_null();
        fill(spec, "clusterIPs", [address.clone()].as_slice());
        fill(spec, "clusterIP", address);
        fill(spec, "ipFamilyPolicy", if is_for_all { "RequireDualStack" } else { "SingleStack" });
        fill(spec, "ipFamilies", &["IPv4", "IPv6"][..if is_for_all { 2 } else { 1 }]);
    }

    let mut taken: Vec<_> = others.flat_map(|it| node_ports(&it["spec"])).collect();
    let invalid = |why: &str| Refusal::Invalid(id.clone(), format!("spec.ports: {why}"));
    // A new service's ports may share a node port if their numbers agree, and later if their protocols don't.
    let clash = |a: &Value, b: &Value| match old {
        None => a["port"] != b["port"],
        Some(_) => a["protocol"] == b["protocol"],
    };
    let ports = items(&spec["ports"]);
    for (index, port) in ports.iter().enumerate() {
        let Some(number) = port["nodePort"].as_u64() else { continue };
        let is_shared = has_node_ports(spec)
            && ports[..index].iter().any(|it| it["nodePort"] == number && clash(it, port));
        if is_shared && old.is_some() {
            let protocol = text(&port["protocol"]);
            return Err(Refusal::Internal(format!("duplicate nodePort: {{{protocol} {number}}}")));
        }
        if is_shared || taken.contains(&number) {
            let why = format!("Invalid value: {number}: provided port is already allocated");
            return Err(invalid(&why));
        }
    }
    taken.extend(node_ports(spec));
    if has_node_ports(spec) && spec["allocateLoadBalancerNodePorts"] != false {
        for port in items_mut(spec, "/ports").iter_mut().filter(|it| it["nodePort"].is_null()) {
            let first = rng.u64(30000..32768);
            let free = (first..32768).chain(30000..first).find(|it| !taken.contains(it));
            taken.extend(free);
            port["nodePort"] = free.ok_or_else(|| invalid("Internal error: range is full"))?.into();
        }
    }
    Ok(())
}

/// An update keeps what it leaves out, and drops what it leaves unchanged and its new type can't have.
fn carry_over(old: &Value, new: &mut Value) {
    let addresses = ["clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy"];
    for field in addresses.into_iter().filter(|_| has_address(old)) {
        fill(new, field, old[field].clone());
    }
    let mut drop_unchanged = |fields: &[&str], applies: fn(&Value) -> bool| {
        if applies(old) && !applies(new) && fields.iter().all(|it| old[it] == new[it]) {
            copy(new, &Value::Null, fields);
        }
    };
    drop_unchanged(&addresses, has_address);
    drop_unchanged(&["internalTrafficPolicy"], has_address);
    drop_unchanged(&["externalTrafficPolicy"], is_external);
    drop_unchanged(&["allocateLoadBalancerNodePorts"], is_balanced);
    drop_unchanged(&["loadBalancerClass"], is_balanced);

    let (used, keeps_ports): (Vec<_>, _) = (node_ports(new).collect(), has_node_ports(new));
    let are_old = used.iter().all(|port| node_ports(old).any(|it| it == *port));
    for port in items_mut(new, "/ports").iter_mut().filter(|_| has_node_ports(old)) {
        let twin = items(&old["ports"]).iter().find(|it| it["name"] == port["name"]);
        if keeps_ports {
            fill(
                port,
                "nodePort",
                twin.and_then(|it| it["nodePort"].as_u64()).filter(|it| !used.contains(it)),
            );
        } else if are_old {
            set(port, "nodePort", Value::Null);
        }
    }
}
