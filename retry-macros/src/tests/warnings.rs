use quote::quote;

use crate::block::Block;
use crate::function::{Function, Item};
use crate::options::{Options, Usage, Warning};
use crate::warnings::{Finding, emit, find};

const SIGNATURE: &str = "async fn f(&self, api: &Api<Pod>, params: &PostParams, store: &Store, \
                         desired: &Pod, mut owned: Pod, borrowed: &mut Pod) -> Result<Pod>";

fn findings(options: &str, function: &str) -> Vec<Finding> {
    let (options, errors) = Options::parse(options.parse().unwrap(), Usage::Retry);
    assert!(errors.is_empty(), "{errors:?}");
    let function = Function::check(Item::parse(function.parse().unwrap()).unwrap()).unwrap();
    find(&options, &function.body.code, Some(&function.bindings))
}

fn stale_in(function: &str) -> Vec<String> {
    let stale = findings("", function).into_iter().filter(|it| it.warning == Warning::StaleWrite);
    stale.map(|finding| finding.name).collect()
}

/// Each line is the variables that are warned of, a `|`, and a body. No other warning may come.
fn check(warning: Warning, options: &str, cases: &str) {
    let signature = "async fn f(&mut self, api: &Api<Pod>, p: &PostParams, ctx: &Ctx, old: &Pod, \
                     mut owned: Pod, queue: &mut Vec<u8>, mut list: Vec<u8>, tx: mpsc::Sender<u8>, \
                     permit: Option<Arc<OwnedSemaphorePermit>>, lent: &Sender<u8>, \
                     cache: &Store<Pod>, slot: &mut Option<u8>, out: Option<&mut u8>) -> Result<Pod>";
    let mut wrong = Vec::new();
    for case in cases.trim().lines() {
        let (expected, body) = case.split_once('|').unwrap();
        let function = format!("{signature} {{ {body} }}");
        let found = findings(options, &function);
        let found: Vec<_> = found.iter().map(|it| (it.warning, &*it.name)).collect();
        if !found.iter().copied().eq(expected.split_whitespace().map(|name| (warning, name))) {
            wrong.push(format!("{found:?} in {body}"));
        }
        let allowed = format!("allow = [{}], {options}", warning.as_str());
        if !findings(&allowed, &function).is_empty() {
            wrong.push(format!("not allowed: {body}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn an_object_from_outside_is_named() {
    let cases = [
        ("let live = api.get(n).await?; api.replace_status(n, params, desired).await", "desired"),
        ("api.replace(n, params, &owned).await", "owned"),
        ("self.api.replace(n, &Default::default(), &self.cached.pod).await", "self.cached.pod"),
        ("self.pods().replace(n, &PostParams::default(), &desired.clone()).await", "desired"),
        ("Api::replace(api, n, params, desired).await", "desired"),
        ("api.replace_subresource(\"scale\", n, params, desired).await", "desired"),
        ("api.replace_status(n, params, serde_json::to_vec(desired)?).await", "desired"),
        (
            "let mut pod = desired.clone(); pod.spec = None; api.replace(n, params, &pod).await",
            "desired",
        ),
        (
            "let mut pod = owned; pod.labels_mut().clear(); api.replace(n, params, &pod).await",
            "owned",
        ),
        (
            "owned.metadata.labels = None; info!(?owned); api.replace(n, params, &owned).await",
            "owned",
        ),
        (
            "{ let desired = get(); } check(desired); api.replace(n, params, desired).await",
            "desired",
        ),
    ];
    for (body, name) in cases {
        assert_eq!(stale_in(&format!("{SIGNATURE} {{ {body} }}")), [name], "{body}");
    }
}

#[test]
fn an_object_that_may_be_fresh_draws_no_warning() {
    let cases = [
        "let live = api.get(n).await?; api.replace(n, params, &live).await",
        "let desired = api.get(n).await?; api.replace(n, params, &desired).await",
        "if let Some(desired) = api.get_opt(n).await? { api.replace(n, params, &desired).await?; }",
        "match get() { Some(desired) => api.replace(n, params, &desired).await, None => f() }",
        "owned = api.get(n).await?; api.replace(n, params, &owned).await",
        "*borrowed = api.get(n).await?; api.replace(n, params, borrowed).await",
        "refresh(borrowed).await?; api.replace(n, params, borrowed).await",
        "refresh(&mut owned).await?; api.replace(n, params, &owned).await",
        "owned.clone_from(&live); api.replace(n, params, &owned).await",
        "refresh!(owned); api.replace(n, params, &owned).await",
        "owned.metadata.resource_version = live.resource_version(); api.replace(n, params, &owned).await",
        "let mut pod = desired.clone(); pod.meta_mut().resource_version = v; api.replace(n, params, &pod).await",
        "let mut pod = desired.clone(); pod.metadata = live.metadata; api.replace(n, params, &pod).await",
        "let pod = Pod { metadata: live.metadata, ..desired.clone() }; api.replace(n, params, &pod).await",
        "api.replace(n, params, &merge(live, desired)).await",
        "name.replace(\"a\", desired); slot.replace(desired); std::mem::replace(borrowed, owned)",
        "store.replace(n, options, desired).await",
    ];
    for body in cases {
        assert_eq!(stale_in(&format!("{SIGNATURE} {{ {body} }}")), [""; 0], "{body}");
    }
}

#[test]
fn a_field_of_an_exclusive_receiver_may_be_refreshed() {
    let method = |first| {
        format!("async fn f(&mut self) -> R {{ {first}; self.api.replace(n, p, &self.pod).await }}")
    };
    assert_eq!(stale_in(&method("self.count += 1")), ["self.pod"]);
    assert_eq!(stale_in(&method("self.pod = self.api.get(n).await?")), [""; 0]);
    assert_eq!(stale_in(&method("self.reload().await?")), [""; 0]);
}

#[test]
fn a_version_from_outside_is_seen_however_it_is_sent() {
    let cases = r#"
        old   | ctx.maps.replace(name, &Default::default(), old).await
        owned | owned.meta_mut().labels = None; api.replace(n, p, &owned).await
        old   | let j = json!({"metadata": {"resourceVersion": old.resource_version()}}); api.patch(n, p, &Patch::Merge(&j)).await
        old   | let v = old.metadata.resource_version.clone(); let j = Patch::Merge(json!({"metadata": {"resourceVersion": v}})); api.patch(n, p, &j).await?; api.patch_status(n, p, &j).await
        old   | let j = from_value(json!([{"op": "test", "path": "/metadata/resourceVersion", "value": old.meta().resource_version}]))?; api.patch(n, p, &Patch::Json::<()>(j)).await
        old   | let new = Pod { metadata: old.metadata.clone(), ..Default::default() }; api.replace(n, p, &new).await
        old   | api.replace(n, p, &Pod { metadata: ObjectMeta { resource_version: old.resource_version(), ..m }, spec }).await
        old   | let new = Pod { spec, ..old.clone() }; api.replace(n, p, &new).await
        old   | let mut new = build(); new.metadata.resource_version = old.resource_version(); api.replace(n, p, &new).await
              | let live = api.get(n).await?; api.patch(n, p, &Patch::Merge(json!({"metadata": {"resourceVersion": live.resource_version()}}))).await
              | api.patch_status(n, p, &Patch::Merge(json!({"status": {"seen": {"resourceVersion": old.resource_version()}}}))).await
              | api.patch(n, p, &Patch::Merge(json!({"metadata": {"labels": old.metadata.labels}}))).await
              | api.patch(n, p, &Patch::Apply(old)).await
              | api.patch(n, p, &ctx.patch).await
              | api.patch(n, p, &Patch::Apply(Pod { metadata: ctx.metadata.clone(), spec })).await
              | let new = Pod { metadata: ObjectMeta { name: old.metadata.name.clone(), ..Default::default() }, spec }; api.replace(n, p, &new).await
              | let new = Pod { metadata: ObjectMeta { resource_version: None, ..old.metadata.clone() }, spec }; api.replace(n, p, &new).await
              | let m = owned.meta_mut(); m.resource_version = v; api.replace(n, p, &owned).await
              | if attempt == 1 { return api.replace(n, p, old).await; } read_and_write().await
              | let v = if attempt == 1 { old.resource_version() } else { fresh() }; api.patch(n, p, &Patch::Merge(json!({"metadata": {"resourceVersion": v}}))).await
              | cache.replace(name, &Default::default(), old)
              | ctx.pods.get("a").and_then(|pod| async move { api.replace("a", p, &pod).await }).await
              | if exists { api.replace(n, p, old).await } else { api.create(p, old).await }
    "#;
    check(Warning::StaleWrite, "attempt = attempt", cases);
}

#[test]
fn a_variable_is_stale_once_it_is_written() {
    let cases = r#"
        live | let mut live = api.get(n).await?; api.replace(n, p, &live).await?; live.status = None; api.replace_status(n, p, &live).await
        live | let Some(live) = api.get_opt(n).await? else { return x }; if a { api.replace(n, p, &live).await.context(c)?; } api.replace_status(n, p, &live).await
        live | let live = api.get(n).await?; api.replace(n, p, &live).await?; if a { return x; } api.replace_status(n, p, &live).await
             | let live = api.get(n).await?; if a { api.replace(n, p, &live).await?; } else { api.replace_status(n, p, &live).await?; }
             | let live = api.get(n).await?; match a { A => api.replace(n, p, &live).await?, B => api.replace_status(n, p, &live).await? }
             | let live = api.get(n).await?; if a { api.replace(n, p, &live).await?; } if !a { api.replace_status(n, p, &live).await?; }
             | let live = api.get(n).await?; if a { api.replace(n, p, &live).await?; return x; } api.replace_status(n, p, &live).await
             | let live = api.get(n).await?; if a { return Ok(api.replace(n, p, &live).await?); } api.replace_status(n, p, &live).await
             | let live = api.get(n).await?; if a { api.replace(n, p, &live).await?; bail!(x) } api.replace_status(n, p, &live).await
             | let live = api.get(n).await?; if a { api.replace(n, p, &live).await?; if b { return x } else { return y } } api.replace(n, p, &live).await
             | let mut live = api.get(n).await?; live = api.replace(n, p, &live).await?; api.replace_status(n, p, &live).await
             | let live = api.get(n).await?; let live = api.replace(n, p, &live).await?; api.replace_status(n, p, &live).await
             | let mut live = api.get(n).await?; let new = api.replace(n, p, &live).await?; live.metadata = new.metadata; api.replace_status(n, p, &live).await
             | let live = api.get(n).await?; let dry = PostParams { dry_run: true, ..x }; api.replace(n, &dry, &live).await?; api.replace(n, p, &live).await
             | let live = api.get(n).await?; if api.replace_status(n, p, &live).await.is_err() { api.replace(n, p, &live).await?; }
             | let mut live = api.get(n).await?; live.metadata.resource_version = None; api.replace(n, p, &live).await?; api.replace(n, p, &live).await
             | let new = build(); api.replace(n, p, &new).await?; api.replace_status(n, p, &new).await
        j    | let live = api.get(n).await?; api.patch(n, p, &stamp).await?; let j = Patch::Merge(json!({"metadata": {"resourceVersion": live.resource_version()}})); api.patch_status(n, p, &j).await
             | api.patch(n, p, &stamp).await?; let live = api.get(n).await?; api.replace(n, p, &live).await
             | let live = api.get(n).await?; api.patch(m, p, &stamp).await?; api.replace(n, p, &live).await
             | let live = api.get(n).await?; #[cfg(a)] api.replace(n, p, &live).await?; #[cfg(not(a))] api.replace_status(n, p, &live).await?; done()
    "#;
    check(Warning::StaleWrite, "", cases);
}

#[test]
fn an_error_of_a_replace_must_not_be_thrown_away() {
    let cases = r"
        live | let _ = api.replace(n, p, &live).await; done()
        live | _ = api.replace_status(n, p, &live).await.inspect_err(log); done()
        live | api.replace(n, p, &live).await.ok(); done()
        live | api.replace(n, p, &live).await.map_err(|_| Error::Write)
        live | api.replace(n, p, &live).await.map_err(|_e| Error::Write)?; done()
             | let _ = api.replace(n, p, &live).await?; done()
             | let _ = api.delete(n, &dp).await; api.delete(n, &dp).await.ok(); done()
             | api.replace(n, p, &live).await.map_err(|e| Error::Write(e))
             | api.replace(n, p, &live).await.map_err(Error::Write)
             | api.replace(n, p, &live).await?.spec.ok_or(x).map_err(|_| Error::Spec)
             | api.replace(n, p, &live).await.or_else(keep_conflicts).map_err(|_| Error::Write)
             | let _ = name.replace(a, b); let _ = slot.replace(a); done()
             | let _ = tokio::spawn(async move { api.replace(n, p, &live).await }); done()
    ";
    check(Warning::HiddenConflict, "", cases);
    let with_when = r"
             | api.replace(n, p, &live).await.map_err(|_| Error::Write)
        live | let _ = api.replace(n, p, &live).await; done()
    ";
    check(Warning::HiddenConflict, "when = is_write", with_when);
}

#[test]
fn an_error_that_is_only_logged_or_tested_is_hidden() {
    let cases = r#"
        live | if let Err(e) = WRITE { warn!("failed: {e}"); } done()
        live | if let Err(error) = WRITE { tracing::error!(%error); return Ok(requeue); } done()
        live | if let Ok(new) = WRITE { keep(new); } done()
        live | let Ok(new) = WRITE else { return done() }; Ok(new)
        live | match WRITE { Ok(_) => info!("saved"), Err(e) => eprintln!("{}", e) } done()
        live | match WRITE { Ok(_) => {} Err(Error::Api(e)) if e.code == 404 => {} Err(e) => warn!(?e) } done()
        live | match WRITE { Err(kube::Error::Api(e)) => warn!(?e), other => { other?; } } done()
        live | match WRITE { Ok(new) => Ok(new), Err(e) => { error!(%e); Err(Error::Write) } }
        live | WRITE.map_err(|e| { error!("{e}"); Error::Write })
        live | Ok(WRITE.is_ok())
        live | if WRITE.is_err() { count(); } done()
        live | Ok(WRITE.unwrap_or_else(|e| { warn!(?e); live }))
        live | Ok(WRITE.unwrap_or_default())
        live | let result = WRITE; if let Err(e) = &result { warn!(?e); } Ok(result.is_ok())
        live | let _result = WRITE; done()
        live | for n in names { if let Err(e) = WRITE { warn!(?e); continue; } } done()
        live | if let Err(e) = WRITE { warn!(?e); } api.replace(other, p, &next).await
        live | Ok(matches!(WRITE, Ok(_)))
        live | WRITE.or(Err(Error::Write))
        live | for i in 0..names.len() { if let Err(e) = WRITE { log!(Warn, "{e}"); } } done()
             | Ok(matches!(WRITE, Err(Error::Api(e)) if e.code == 409))
             | if WRITE.is_err() { api.patch(n, &p.force(), &Patch::Apply(new)).await?; } done()
             | if let Err(e) = WRITE { warn!(?e); return Err(e.into()); } done()
             | WRITE.map_err(|e| error!("failed: {e}"))
        live | WRITE.map_err(|e| error!("failed: {e}")).ok(); done()
             | if let Err(e) = WRITE { bail!("failed: {e}"); } done()
             | if let Err(e) = WRITE { errors.push(e); } done()
             | if let Err(e) = WRITE { if !is_gone(&e) { Err(e)? } } done()
             | match WRITE { Ok(_) => done(), Err(Error::Api(e)) if e.code == 404 => done(), Err(e) => Err(e) }
             | match WRITE { Err(Error::Api(Status { code: 409, .. })) => Ok(false), other => other.map(|_| true) }
             | match WRITE { Ok(_) => {} Err(e) if is_stale(&e) => return Err(e), Err(e) => warn!(?e) } done()
             | match WRITE { Ok(_) => {} Err(Error::Api(e)) if e.code == 409 => return Err(Stale), Err(e) => warn!(?e) } done()
             | match WRITE { Ok(new) => Ok(new), Err(_) => Err(Error::Conflict) }
             | match WRITE { Ok(new) => Ok(new), Err(_) => panic!("no") }
             | let result = WRITE; if let Err(e) = &result { warn!(?e); } result
             | let result = WRITE; count(result.is_ok()); result?; done()
             | let result = WRITE; if result.is_err() { bail!("{result:?}") } done()
             | let result = WRITE; report(&result); done()
             | if WRITE?.status.is_ok() { count(); } done()
             | for _ in 0..3 { if WRITE.is_ok() { break; } } done()
             | loop { match WRITE { Ok(new) => return Ok(new), Err(e) => warn!(?e) } }
             | if api.replace(n, p, old).await.is_ok() { return done(); } let live = api.get(n).await?; WRITE
             | Ok(api.replace(n, &dry_run, &live).await.is_ok())
    "#;
    let written = |cases: &str| cases.replace("WRITE", "api.replace(n, p, &live).await");
    check(Warning::HiddenConflict, "", &written(cases));
    let with_when = r"
             | if WRITE.is_err() { return Err(Error::Write); } done()
             | match WRITE { Ok(new) => Ok(new), Err(_) => Err(Error::Write) }
        live | if let Err(e) = WRITE { warn!(?e); } done()
    ";
    check(Warning::HiddenConflict, "when = is_write", &written(with_when));
}

#[test]
fn the_error_of_a_patch_is_hidden_only_if_it_has_a_version() {
    let cases = r#"
        patch           | let patch = Patch::Merge(json!({"metadata": {"resourceVersion": version}})); let _ = api.patch(n, p, &patch).await; done()
        Patch::Merge(…) | let live = api.get(n).await?; Ok(api.patch_status(n, p, &Patch::Merge(&live)).await.is_ok())
        Patch::Apply(…) | let mut j = json!({}); j["metadata"]["resourceVersion"] = v; api.patch(n, p, &Patch::Apply(j)).await.ok(); done()
                        | let _ = api.patch(n, p, &Patch::Merge(json!({"metadata": {"labels": {}}}))).await; done()
                        | let _ = api.patch(n, p, &Patch::Merge(json!({"metadata": {"resourceVersion": null}}))).await; done()
                        | let _ = api.patch(n, p, &Patch::Json(from_value(json!([{"op": "remove", "path": "/a"}]))?)).await; done()
                        | let _ = api.patch(n, p, &Patch::Apply(old)).await; let _ = api.patch(n, p, &build()).await; done()
    "#;
    check(Warning::HiddenConflict, "", cases);
}

/// Each line is whether it is refused, a `|`, and what runs between a read into `live` and a `SEND(…)`.
fn check_patches(method: &str, cases: &str) {
    let cases = cases.trim().lines().map(|case| {
        let (refused, code) = case.split_once('|').unwrap();
        let name = if refused.trim().is_empty() { "" } else { "Patch::Merge(…)" };
        let (before, patch) = code.split_once("SEND").unwrap();
        format!(
            "{name} | let mut live = api.get(n).await?; {before} \
             api.{method}(n, p, &Patch::Merge{patch}).await\n"
        )
    });
    check(Warning::UnversionedPatch, "", &cases.collect::<String>());
}

#[test]
fn what_was_read_must_not_go_back_in_a_patch_with_no_version() {
    let cases = r#"
        x | SEND(json!({"spec": {"replicas": live.spec.unwrap().replicas.unwrap_or(0) + 1}}))
        x | let mut all = live.finalizers().to_vec(); all.push(f); SEND(&json!({"metadata": {"finalizers": all}}))
        x | live.labels_mut().insert(k, v); SEND(json!({"metadata": {"name": n, "labels": live.labels()}}))
        x | let count: u32 = live.data.unwrap()[KEY].parse()?; SEND(json!({"data": {KEY: format!("{count}")}}))
        x | let mut count = count_of(&live); count += 1; SEND(json!({"data": {"count": count.to_string()}}))
        x | let mut all = vec![new]; for it in live.spec.items { all.push(it); } SEND(json!({"spec": {"items": all}}))
        x | let all = match live.spec { Some(Spec { items, .. }) => items, None => vec![] }; SEND(json!({"spec": {"items": all}}))
        x | let mut n1 = 0; if let Some(spec) = &live.spec { n1 = spec.n; } SEND(json!({"spec": {"n": n1}}))
        x | let mut j = json!({}); j["spec"]["paused"] = json!(!live.spec.paused); SEND(j)
        x | SEND(Pod { spec: live.spec, ..Default::default() })
        x | SEND(Pod { metadata: ObjectMeta { labels: live.metadata.labels, ..ObjectMeta::default() }, spec })
        x | SEND(ObjectMeta { labels: live.metadata.labels, ..Default::default() }.into_request_partial::<Pod>())
        x | let j = json!({"data": live.data}); debug!("{}", j); note(j.to_string()); SEND(&j)
        x | SEND(json!({"metadata": {"resourceVersion": v}, "metadata": {"finalizers": live.finalizers()}}))
        x | SEND(json!({"metadata": {"resource_version": v}, "spec": live.spec}))
        x | let live = Arc::new(live); SEND(json!({"spec": {"podIPs": live.spec.pod_ips, "maxSurge": live.spec.max_surge}}))
        x | let mut n1 = live.spec.replicas + 1; if n1 > 9 { n1 = 9; } SEND(json!({"spec": {"replicas": n1}}))
        x | let key = k(); SEND(json!({"data": {key: next(live.data.get(key))}}))
        x | let mut meta = Map::new(); meta.insert("finalizers".into(), json!(live.finalizers())); SEND(json!({"metadata": meta}))
        x | let old = live.data.remove("count"); SEND(ConfigMap { data: Some([("count".into(), next(old))].into()), ..Default::default() })
          | SEND(json!({"metadata": {"annotations": {HANDLED: live.annotations().get(REQUESTED), to: live.annotations()[from]}}}))
          | SEND(json!({"metadata": {"labels": {"a": "b"}, "annotations": {"zone": live.labels().get(ZONE)}}}))
          | let all: Vec<_> = live.spec.containers.iter().collect(); SEND(json!({"spec": {"containers": [{"name": all[i].name}]}}))
          | let new = live.spec.containers.iter().zip(images).map(|(old, image)| json!({"name": old.name, "image": image})); SEND(json!({"spec": {"containers": new.collect()}}))
          | let name = first(live.spec.containers.remove(0).name); SEND(json!({"spec": {"containers": [{"name": name}]}}))
          | SEND(json!({"metadata": {"labels": missing(live.labels(), wanted), "finalizers": ours.difference(live.finalizers())}}))
          | SEND(json!({"spec": {"replicas": live.spec.wanted(), "hash": hash(&live.spec)}}))
          | let mut data = Map::new(); data.insert("ca.crt".to_owned(), live.data.remove("tls.crt")); SEND(json!({"data": data}))
          | SEND(json!({"data": BTreeMap::from([(String::from(CA), live.data[TLS])])}))
          | SEND(json!({"spec": {"ports": [{"port": live.spec.ports.get(0).unwrap().port, "name": name}]}}))
          | let mut meta = Map::new(); meta.insert(VERSION.into(), v); SEND(json!({"metadata": meta, "spec": live.spec}))
          | let new = wanted.filter_map(|(k, v)| (live.labels().get(k) != Some(v)).then_some((k, v))); SEND(json!({"metadata": {"labels": new}}))
        x | SEND(json!({"stringData": {KEY: next(&live.data[KEY])}}))
        x | let kept: Vec<_> = live.finalizers().iter().filter(|it| *it != OURS).collect(); SEND(json!({"metadata": {"finalizers": kept}}))
          | SEND(json!({"metadata": {"labels": {"node": live.spec.node_name}, "annotations": {"hash": hash(&live.spec)}}}))
          | let gone: Map = live.labels().keys().map(|k| (k, Value::Null)).collect(); SEND(json!({"metadata": {"labels": gone}}))
          | let mut gone = Map::new(); for (k, _) in live.labels() { gone.insert(k, Value::Null); } SEND(json!({"metadata": {"labels": gone}}))
          | let name = &live.spec.containers.first().unwrap().name; SEND(json!({"spec": {"containers": [{"name": name, "image": image}]}}))
          | SEND(Typed { metadata: Precondition { rv }, spec: live.spec })
          | SEND(Flat { base, spec: live.spec })
          | SEND(json!({"spec": {"paused": true}}))
          | if live.spec.paused { return done(); } SEND(json!({"spec": {"paused": true}}))
          | SEND(json!({"metadata": {"resourceVersion": live.resource_version()}, "spec": live.spec}))
          | let mut j = json!({"spec": live.spec}); j["metadata"] = json!({"resourceVersion": v}); SEND(j)
          | let mut j = json!({"spec": live.spec}); if let Some(v) = v { j["metadata"]["resourceVersion"] = v; } SEND(j)
          | let mut j = json!({"spec": live.spec}); j[a][b] = v; SEND(j)
          | let j = &mut json!({"spec": live.spec}); add_version(j, &live); SEND(j)
          | *live.finalizers_mut() = wanted; SEND(json!({"metadata": {"finalizers": live.finalizers()}}))
          | live.set_spec(wanted); SEND(json!({"spec": live.spec()}))
          | let mut j = json!({"spec": live.spec}); add_version(&mut j, &live); SEND(j)
          | let mut j = Pod { spec: live.spec, ..Default::default() }; j.meta_mut().resource_version = v; SEND(j)
          | SEND(json!({"metadata": {VERSION: v}, "spec": live.spec}))
          | SEND(json!({"metadata": precondition(&live), "spec": live.spec}))
          | SEND(Change { meta, spec: live.spec })
          | live.spec.n += 1; SEND(&live)
          | SEND(json!({"metadata": live.metadata, "spec": live.spec}))
          | SEND(Pod { spec: next(live.spec), ..live })
          | SEND(build(&live.spec))
          | SEND(json!({"spec": {"secret": secret_name(&live)}}))
          | let other = api.get(m).await?; SEND(json!({"spec": other.spec}))
          | let other = secrets.get(n).await?; SEND(json!({"data": other.data}))
          | let other = api.get(&live.spec.source).await?; SEND(json!({"data": other.data}))
          | let ip = allocate(&live.spec).await?; SEND(json!({"spec": {"ip": ip}}))
          | let n = next(); SEND(json!({"spec": live.spec}))
          | let api = Api::all(c); SEND(json!({"spec": live.spec}))
          | SEND(json!({"metadata": {"name": live.name_any(), "uid": live.metadata.uid, "labels": {"ns": live.namespace()}}}))
          | SEND(json!({"spec": {"owner": format!("{}-x", live.meta().name.as_ref().unwrap())}}))
          | live.spec.n = 3; SEND(json!({"spec": {"n": live.spec.n}}))
          | live.spec.as_mut().unwrap().n = 3; SEND(json!({"spec": {"n": live.spec.unwrap().n}}))
          | let mut all = live.spec.items; all.clear(); SEND(json!({"spec": {"items": all}}))
          | let (old, new) = (live.spec.n, 3); SEND(json!({"spec": {"n": new}}))
          | let items = live.spec.items; let items = wanted(); SEND(json!({"spec": {"items": items}}))
          | SEND(json!({"status": {"replicas": live.spec.replicas}}))
    "#;
    check_patches("patch", cases);
}

#[test]
fn a_status_may_describe_the_rest_of_the_object() {
    let cases = r#"
        x | let mut all = live.status.unwrap_or_default().conditions; all.push(new); SEND(json!({"status": {"conditions": all}}))
        x | let all = live.status.as_ref().and_then(|it| it.conditions.clone()); SEND(json!({"status": {"conditions": with(all, new)}}))
        x | let status = live.status.get_or_insert_default(); status.ready = true; SEND(json!({"status": status}))
        x | let status = live.status.take().unwrap_or_default(); SEND(json!({"status": {"n": status.n + 1}}))
        x | let all = live.status.iter().flat_map(|it| it.conditions).collect(); SEND(json!({"status": {"conditions": all}}))
        x | SEND(json!({"status": Status { ready: true, ..live.status.unwrap() }}))
        x | SEND(json!({"status": {"n": live.data["status"]["n"]}}))
          | SEND(json!({"status": {"observedGeneration": live.metadata.generation, "replicas": live.spec.replicas + 1}}))
          | SEND(json!({"status": {"team": live.labels().get("team")}}))
          | SEND(json!({"status": status_for(&live)}))
          | SEND(json!({"status": {"phase": NEW, "previousPhase": live.status.phase}}))
          | let status = live.status.take().unwrap(); SEND(json!({"status": {"count": status.conditions.len(), "phase": phase_of(&status)}}))
          | SEND(json!({"status": {"conditions": [{"message": live.status.pod_ip}]}}))
          | SEND(json!({"status": {"phase": live.status.is_none().then_some(NEW)}}))
          | live.status = Some(Status { ready: true }); SEND(json!({"status": live.status}))
          | let mut status = live.status; if a { status.phase = A; } else { status.phase = B; } SEND(json!({"status": {"phase": status.phase}}))
    "#;
    check_patches("patch_status", cases);
    check_patches("patch", cases);
}

#[test]
fn a_patch_and_its_read_are_seen_however_they_are_written() {
    let cases = r#"
        patch | let all = api.get_status(n).await?.status.list; let patch = Patch::Merge(json!({"status": {"list": all}})); api.patch_status(n, p, &patch).await
        patch | let n = name(); let Some(live) = self.pods.get_opt(&n).await? else { return x }; let patch = Patch::Strategic(json!({"spec": live.spec})); self.pods.patch(n.as_str(), &pp, &patch).await
        patch | let name = old.name_any(); let live = api.get(&old.name_any()).await?; let patch = Patch::Merge(json!({"spec": live.spec})); api.patch(&name, p, &patch).await
        patch | let live = match api.get("a").await { Ok(it) => it, Err(e) => return Err(e) }; let patch = Patch::Merge(json!({"spec": live.spec})); api.patch(&live.name_any(), p, &patch).await
        patch | let scale = api.get_scale(n).await?; let patch = Patch::Merge(json!({"spec": {"replicas": scale.spec.replicas}})); api.patch_scale(n, p, &patch).await
        patch | let live = if attempt == 1 { old.clone() } else { api.get(n).await? }; let patch = Patch::Merge(json!({"spec": live.spec})); api.patch(n, p, &patch).await
        patch | for pod in api.list(l).await?.items { let patch = Patch::Merge(json!({"spec": pod.spec})); api.patch(&pod.name_any(), p, &patch).await?; } done()
        patch | let live = api.get(n).await?; let patch = Patch::Merge(json!({"spec": live.spec})); if let Err(e) = api.patch(n, p, &patch).await { warn!(?e); } done()
              | for pod in api.list(l).await?.items { api.patch(n, p, &Patch::Merge(json!({"spec": pod.spec}))).await?; } done()
              | let live = api.get(n).await?; api.patch(n, p, &Patch::Apply(json!({"spec": live.spec}))).await
              | let live = api.get(n).await?; api.patch(n, &p.dry_run(), &Patch::Merge(json!({"spec": live.spec}))).await
              | let mut name = a; let live = api.get(name).await?; name = b; api.patch(name, p, &Patch::Merge(json!({"spec": live.spec}))).await
              | api.patch(n, p, &Patch::Merge(json!({"spec": old.spec}))).await
        patch | let live = api.get(n).await.whatever_context(c)?; let patch = Patch::Merge(json!({"spec": live.spec})); api.patch(n, &PatchParams { dry_run: false, ..FOUNDRY }, &patch).await
              | let live = api.get(&ctx.names[0]).await?; api.patch(&ctx.names[1], p, &Patch::Merge(json!({"spec": live.spec}))).await
              | let (from, to) = (&ctx.apis[a], &ctx.apis[b]); let live = from.get(n).await?; to.patch(n, p, &Patch::Merge(json!({"spec": live.spec}))).await
              | let name = a; let live = api.get(&format!("{name}-tls")).await?; let name = b; api.patch(&format!("{name}-tls"), p, &Patch::Merge(json!({"spec": live.spec}))).await
              | let mut live = api.get(n).await?; live.metadata.name = copy; api.patch(&live.name_any(), p, &Patch::Merge(json!({"spec": live.spec}))).await
              | let mut names = pair.split(c); let live = api.get(names.next().unwrap()).await?; api.patch(names.next().unwrap(), p, &Patch::Merge(json!({"spec": live.spec}))).await
    "#;
    check(Warning::UnversionedPatch, "attempt = attempt", cases);
}

#[test]
fn an_object_from_a_store_is_stale() {
    let cases = r#"
        cache     | let mut pod = (*cache.get(&key).unwrap()).clone(); change(&mut pod); api.replace(n, p, &pod).await
        ctx.pods  | let Some(pod) = ctx.pods.get(&ObjectRef::new(n)) else { return x }; api.replace(n, p, &pod).await
        ctx.store | let pod = ctx.store.get(&key).map(Arc::unwrap_or_clone).ok_or(Gone)?; api.replace_status(n, p, &pod).await
        cache     | let pod = cache.find(|it| it.is(n)); if let Some(pod) = pod { api.replace(n, p, &pod).await?; } done()
        cache     | let pod = cache.get(&key).unwrap(); api.patch(n, p, &Patch::Merge(json!({"metadata": {"resourceVersion": pod.resource_version()}}))).await
                  | let pod = if attempt == 1 { cache.get(&key).unwrap() } else { api.get(n).await? }; api.replace(n, p, &pod).await
                  | let mut pod = cache.get(&key).unwrap(); if attempt > 1 { pod = api.get(n).await?; } api.replace(n, p, &pod).await
                  | let pod = match cache.get(&key) { Some(it) if attempt == 1 => it, _ => api.get(n).await? }; api.replace(n, p, &pod).await
                  | if attempt == 1 { return api.replace(n, p, &cache.get(&key).unwrap()).await; } other().await
                  | let mut pod = cache.get(&key).unwrap(); refresh(&mut pod).await?; api.replace(n, p, &pod).await
        cache     | for pod in cache.state() { api.replace(n, p, &pod).await?; } done()
                  | if attempt > 1 { return again().await; } api.replace(n, p, &cache.get(&key).unwrap()).await
                  | let is_first = attempt == 1; if is_first { return api.replace(n, p, old).await; } again().await
                  | let mut pod = cache.get(&key).unwrap(); pod.metadata.resource_version.take(); api.replace(n, p, &pod).await
                  | let mut pod = cache.get(&key).unwrap(); scrub(&mut pod.metadata); api.replace(n, p, &pod).await
                  | let meta = mem::take(&mut owned.metadata); api.replace(n, p, &owned).await
                  | let pod = restore.get(n).unwrap(); api.replace(n, p, &pod).await
                  | let pod = ctx.store.get(&key).await?; api.replace(n, p, &pod).await
                  | let mut live = api.get(n).await?; live.spec = cache.get(&key).unwrap().spec; api.replace(n, p, &live).await
                  | let pod = cache.get(&key).unwrap(); api.patch(n, p, &Patch::Merge(json!({"spec": pod.spec}))).await
    "#;
    check(Warning::StaleWrite, "attempt = attempt", cases);
    let with_no_attempt = r"
        cache | let pod = match cache.get(&key) { Some(it) => it, None => api.get(n).await? }; api.replace(n, p, &pod).await
        cache | let mut pod = cache.get(&key).unwrap(); let pod = Arc::make_mut(&mut pod); ctx.pods.replace(n, &ctx.params, pod).await
              | let mut pod = cache.get(&key).unwrap(); let meta = pod.meta_mut(); meta.resource_version = None; api.replace(n, p, &pod).await
              | let mut pod = cache.get(&key).unwrap(); strip(&mut pod); api.patch(n, p, &Patch::Apply(&pod)).await
    ";
    check(Warning::StaleWrite, "", with_no_attempt);
}

#[test]
fn a_body_with_too_many_paths_to_follow_draws_nothing() {
    let forks = "let it = if a { it.left } else { it.right };".repeat(60);
    let patch = r#"api.patch(n, p, &Patch::Merge(json!({"spec": it}))).await"#;
    let case = format!("| let it = api.get(n).await?.spec; {forks} {patch}");
    check(Warning::UnversionedPatch, "", &case);
}

#[test]
fn a_fresh_version_does_not_mend_an_object_from_outside() {
    let cases = r#"
        owned | let live = api.get(n).await?; owned.metadata.resource_version = live.resource_version(); api.replace(n, p, &owned).await
        old   | let mut new = old.clone(); new.meta_mut().resource_version = api.get_metadata(n).await?.metadata.resource_version; api.replace_status(n, p, &new).await
        owned | if let Some(live) = api.get_opt(n).await? { owned.metadata.resource_version.clone_from(&live.metadata.resource_version); } api.replace(n, p, &owned).await
              | let live = api.get(n).await?; api.replace(n, p, &Pod { metadata: live.metadata, ..old.clone() }).await
        cache | let mut new = cache.get(&key).unwrap(); new.metadata.resource_version = api.get(n).await?.resource_version(); api.replace(n, p, &new).await
        patch | let all = api.get(n).await?.spec; let patch = Patch::Merge(json!({"metadata": {"resourceVersion": api.get(n).await?.resource_version()}, "spec": all})); api.patch(n, p, &patch).await
        patch | let mut all = old.finalizers().to_vec(); all.push(f); let patch = Patch::Merge(json!({"metadata": {"resourceVersion": api.get(n).await?.resource_version(), "finalizers": all}})); api.patch(n, p, &patch).await
              | let patch = Patch::Merge(json!({"metadata": {"resourceVersion": api.get(n).await?.resource_version()}, "spec": old.spec})); api.patch(n, p, &patch).await
        first | let mut first = api.get(n).await?; first.metadata.resource_version = api.get(n).await?.resource_version(); api.replace(n, p, &first).await
        owned | owned.metadata.resource_version = api.get(n).await?.resource_version(); api.patch(n, p, &Patch::Merge(&owned)).await
              | let mut live = api.get(n).await?; live.spec = old.spec.clone(); api.replace(n, p, &live).await
              | let live = api.get(n).await?; merge(&mut owned, &live); owned.metadata.resource_version = live.resource_version(); api.replace(n, p, &owned).await
              | let live = api.get(n).await?; let mut new = build(); new.metadata.resource_version = live.resource_version(); api.replace(n, p, &new).await
              | let made = api.patch(n, p, &j).await?; owned.metadata.resource_version = made.resource_version(); api.replace_status(n, p, &owned).await
              | let live = api.get(n).await?; owned.metadata.resource_version = live.resource_version(); api.patch(n, p, &Patch::Apply(&owned)).await
    "#;
    check(Warning::StaleWrite, "", cases);
}

#[test]
fn an_item_must_not_be_taken_before_a_failure() {
    let cases = r"
        queue        | while let Some(item) = queue.pop() { live.items.push(item); } save(&live).await
        queue        | if queue.last().is_none() { return x; } let mut live = get(); live.items_mut().push(queue.remove(0)); save(&live).await
        self.pending | let Some(item) = self.pending.pop_front() else { return x }; save(item).await
        self.pending | let item = self.pending.remove(&key); save(item).await
        queue        | save(queue.split_off(1)).await
        queue        | let item = queue[0].clone(); queue.remove(0); save(item).await
        queue        | save(json!({ITEM: queue.pop()})).await
        slot         | let mut live = get(); if slot.is_some() { live.item = slot.take(); } save(&live).await
        slot         | save(Option::take(slot)).await
        self.next    | save(self.next.take().unwrap()).await
        slot         | if let Some(item) = slot.take() { let items = &mut live.items; items.push(item); } save(&live).await
                     | while let Some(item) = queue.last() { save(item).await?; queue.pop(); } save(&live).await
                     | if let Some(task) = self.task.take() { task.abort(); } self.api.replace(n, p, &live).await
                     | if self.seen.remove(n) { info!(n); } save(&live).await
                     | if let Some(task) = self.task.take() { let _ = task.await; } save(&live).await
                     | let live = match self.copy.take() { Some(it) => it, None => api.get(n).await? }; api.replace(n, p, &live).await
                     | while queue.len() > 9 { queue.pop(); } save(queue.iter()).await
                     | if self.seen.remove(n) { info!(n); } save(&self.seen).await
                     | save(queue.iter().take(3)).await
                     | save(self.items.by_ref().take(3)).await
                     | save(list.pop()).await
                     | save(out.take()).await
                     | save(queue.clone().pop()).await
                     | save(queue.last()).await?; queue.pop(); done()
                     | self.seen.remove(&key); let _ = self.timer.take(); save(&live).await
                     | let item = queue.pop(); let saved = save(item).await; if saved.is_err() { queue.push(item); } saved
                     | self.sending = self.next.take(); save(&self.sending).await
                     | let gone = self.db.remove(&key).await?; save(gone).await
    ";
    check(Warning::DrainedInput, "", cases);
}

#[test]
fn a_timeout_must_be_in_reach_of_the_default_steps() {
    for (options, is_unreached) in [
        (r#"timeout = "30s""#, true),
        (r#"timeout = "30s", base = "1s", on = [conflict, not_found]"#, true),
        (r#"timeout = "40ms""#, false),
        (r#"timeout = "30s", base = "10s""#, false),
        (r#"timeout = "30s", steps = 5"#, false),
        (r#"timeout = "30s", policy = TEAM"#, false),
        (r#"timeout = "30s", base = BASE"#, false),
        (r#"timeout = "30s", also_on = [throttled]"#, false),
        (r#"timeout = "30s", key = name"#, false),
        ("timeout = LIMIT", false),
        (r#"timeout = "30s", allow = [unreached_timeout]"#, false),
    ] {
        let found = findings(options, "async fn f() -> R { g().await }");
        assert_eq!(found.len(), usize::from(is_unreached), "{options}");
    }
}

#[test]
fn an_input_that_lasts_must_not_be_emptied_before_a_failure() {
    let cases = r"
        queue        | live.items.extend(queue.drain(..)); save(&live).await
        queue        | if queue.is_empty() { return x; } live.items.append(queue); save(&live).await?; done()
        self.pending | live.items.append(&mut self.pending); save(&live).await.context(c)
        self.pending | save(std::mem::take(&mut self.pending)).await
        queue        | for item in queue.drain(..) { save(item).await?; } done()
        queue        | for item in queue.drain(..) { live.push(item); } save(&live).await
                     | live.items.extend(list.drain(..)); save(&live).await
                     | save(&live).await?; queue.drain(..); done()
                     | let all = mem::take(queue); sleep(d).await; done()
                     | let all = mem::take(queue); let saved = save(&all).await; *queue = all; saved
                     | queue.push(1); live.items.append(queue); save(&live).await
                     | self.sending.append(&mut self.pending); save(&self.sending).await
                     | self.sending.extend(self.pending.drain(..)); save(&self.sending).await
                     | live.items.append(&mut queue.clone()); save(&live).await
                     | let mut copy = queue.clone(); live.items.extend(copy.drain(..)); save(&live).await
                     | if a { queue.drain(..); return x; } save(&live).await
                     | if a { queue.drain(..); } else { save(&live).await?; } done()
                     | queue.append(&mut list); save(&live).await
                     | self.connection.drain().await
                     | let all = mem::take(&mut self.pending); self.save(all).await
                     | let all = mem::take(queue); match save(all).await { Ok(_) => done(), Err(e) => Err(e) }
    ";
    check(Warning::DrainedInput, "", cases);
}

#[test]
fn an_input_may_be_emptied_after_the_last_write() {
    let cases = r"
              | api.replace(n, p, &live).await?; done.send(mem::take(queue)).await?; Ok(live)
              | api.patch_status(n, p, &patch).await?; for item in queue.drain(..) { ack(item).await?; } done()
              | if changed { api.replace(n, p, &live).await?; } report(mem::take(queue)).await
              | if absent { api.create(p, &new).await?; } report(mem::take(queue)).await
              | timeout(d, api.replace(n, p, &live)).await??; report(mem::take(queue)).await
              | ctx.pods.replace(n, &ctx.params, &live).await?; report(mem::take(queue)).await
              | save(&live).await?; done.send(mem::take(queue)).await?; Ok(live)
              | self.pods.replace(n, p, &live).await?; self.log.record(mem::take(&mut self.queue)).await
              | let saved = api.replace(n, p, &live).await?; report(&saved, mem::take(queue)).await
              | api.replace(n, p, &live).await?; let sent = mem::take(queue); api.get(n).await
              | api.replace(n, p, &live).await?; let sent = mem::take(queue); api.list(l).await?; api.get_metadata(n).await
              | api.delete_collection(d, l).await?; report(mem::take(queue)).await
              | api.evict(n, e).await?; report(mem::take(queue)).await
              | entry.commit(p).await?; report(mem::take(queue)).await
              | let pods = &ctx.pods; pods.replace(n, p, &live).await?; ctx.log.record(mem::take(queue)).await
              | let pods = Api::namespaced(ctx.kube.clone(), &old.ns); pods.delete(n, d).await?; report(old, mem::take(queue)).await
        queue | if absent { api.create(p, &new).await?; } let batch = mem::take(queue); save(api, batch).await
        queue | api.delete(n, d).await?; for name in queue.drain(..) { api.evict(&name, e).await?; } done()
        queue | api.delete(n, d).await?; let all = mem::take(queue); try_join_all(all.iter().map(|n| api.delete(n, d))).await
        queue | api.delete(n, d).await?; let calls = queue.drain(..).map(|n| api.evict(n, e)); try_join_all(calls).await
        queue | api.replace(n, p, &live).await?; save(ctx.client.clone(), mem::take(queue)).await
        queue | ctx.pods.replace(n, p, &live).await?; save(ctx, mem::take(queue)).await
        queue | self.pods().delete(n, d).await?; self.save(mem::take(queue)).await
        queue | let pods = Api::all(c); api.delete(n, d).await?; evict(&pods, mem::take(queue)).await
        queue | let pods = &ctx.pods; pods.replace(n, p, &live).await?; ctx.save(mem::take(queue)).await
        queue | let pods = ctx.pods(); pods.delete(n, d).await?; save(ctx, mem::take(queue)).await
        queue | let pods = Api::namespaced(ctx.kube.clone(), ns); pods.delete(n, d).await?; ctx.save(mem::take(queue)).await
        queue | let k = ctx.kube.clone(); let pods = Api::all(k); pods.delete(n, d).await?; ctx.save(mem::take(queue)).await
        queue | let pods = ctx.pods().await?; pods.delete(n, d).await?; ctx.save(mem::take(queue)).await
        queue | Api::all(ctx.kube.clone()).delete(n, d).await?; ctx.save(mem::take(queue)).await
        queue | db.commit().await?; save(mem::take(queue)).await
        queue | save(api, &live).await?; report(mem::take(queue)).await
        queue | http.post(url).json(&mem::take(queue)).send().await
        queue | let live = api.get(n).await?; save(live, mem::take(queue)).await
        queue | done.send(mem::take(queue)).await?; api.replace(n, p, &live).await
        queue | api.replace(n, p, &live).await?; other.items.append(queue); api.replace(m, p, &other).await
        queue | api.replace(n, p, &live).await?; api.create(p, &build(mem::take(queue))).await
        queue | api.replace(n, &dry_run, &live).await?; save(mem::take(queue)).await
        queue | if a { return api.replace(n, p, &live).await; } save(mem::take(queue)).await
        queue | let name = name.replace(a, b); let file = File::create(name)?; save(mem::take(queue)).await
    ";
    check(Warning::DrainedInput, "", cases);
}

#[test]
fn the_last_write_may_be_wrapped_or_in_another_branch() {
    let cases = r"
              | timeout(d, api.create(p, &new)).await??; report(mem::take(queue)).await
              | api.delete(n, d).instrument(span).await?; report(mem::take(queue)).await
              | try_join_all(names.map(|n| api.delete(n, d))).await?; report(mem::take(queue)).await
              | if a { api.replace(n, p, &live).await?; } if b { report(mem::take(queue)).await?; } done()
              | if a { api.replace(n, p, &live).await?; debug_assert!(b); } report(mem::take(queue)).await
              | if a { api.replace(n, p, &live).await?; if b { bail!(x); } } report(mem::take(queue)).await
              | for n in names { api.delete(n, d).await?; break; } report(mem::take(queue)).await
              | api.replace(n, p, &live).await?; for row in queue.drain(..) { db.delete(&row).await?; } done()
        queue | if a { api.replace(n, p, &live).await } else { save(mem::take(queue)).await }
        queue | if a { api.replace(n, p, &live).await?; } else if b { save(mem::take(queue)).await?; } done()
        queue | match a { A => api.create(p, &new).await, B => save(mem::take(queue)).await }
        queue | if a { api.delete(n, d).await?; bail!(x); } save(mem::take(queue)).await
        queue | cache.upsert(n, &live); save(mem::take(queue)).await
        queue | db.create(n).await?; save(mem::take(queue)).await
    ";
    check(Warning::DrainedInput, "", cases);
}

#[test]
fn a_function_that_is_handed_a_part_of_self_or_the_context_may_write() {
    let cases = r"
        self.queue | self.secrets.patch(n, p, &patch).await?; save(&self.maps, mem::take(&mut self.queue)).await
        queue      | api.delete(n, d).await?; self.save(mem::take(queue)).await
        queue      | api.delete(n, d).await?; save(ctx, mem::take(queue)).await
        queue      | api.delete(n, d).await?; let maps = ctx.maps.clone(); save(&maps, mem::take(queue)).await
        queue      | api.delete(n, d).await?; let all = mem::take(queue); ctx.recorder.publish(e, r).await
                   | api.delete(n, d).await?; let all = mem::take(&mut self.queue); report(all).await
                   | api.delete(n, d).await?; for it in self.queue.drain(..) { ack(it).await?; } done()
                   | let saved = self.pods.replace(n, p, &live).await?; report(&saved, mem::take(queue)).await
                   | api.delete(n, d).await?; let log = &self.log; log.record(mem::take(queue)).await
    ";
    check(Warning::DrainedInput, "", cases);
}

#[test]
fn a_drain_or_a_write_that_the_syntax_hides_is_not_seen() {
    let cases = r"
              | live.items = all_of!(queue.drain(..)); save(&live).await
              | save(take(queue)).await
              | if a { live.items.append(queue); } if b { save(&live).await?; } done()
              | api.delete(n, d).await?; self.store.save(mem::take(queue)).await
        queue | try_join!(api.replace(n, p, &live))?; report(mem::take(queue)).await
    ";
    check(Warning::DrainedInput, "", cases);
}

#[test]
fn a_version_is_stale_only_where_its_refusal_may_be_retried() {
    let cases = |replaced, patched| {
        format!(
            r#"{replaced} | api.replace(n, p, old).await
               {patched} | let j = json!([{{"op": "test", "path": "/metadata/resourceVersion", "value": old.resource_version()}}]); api.patch(n, p, &Patch::Json(j)).await"#
        )
    };
    for (options, replaced, patched) in [
        ("on = [webhook_unavailable]", "", ""),
        ("policy = TEAM, on = [throttled, unavailable]", "", ""),
        ("on = [patch_rejected]", "", "old"),
        ("on = [throttled, conflict]", "old", "old"),
        ("on = [throttled], also_on = [conflict]", "old", "old"),
        ("on = [throttled], when = is_stale", "old", "old"),
        ("policy = TEAM", "old", "old"),
    ] {
        check(Warning::StaleWrite, options, &cases(replaced, patched));
    }
}

#[test]
fn a_local_that_a_block_captures_lasts() {
    let names = |code| {
        let block = Block::parse(code).unwrap();
        find(&Options::default(), &block.code, None)
            .into_iter()
            .map(|it| it.name)
            .collect::<Vec<_>>()
    };
    assert_eq!(names(quote!(async { save(mem::take(&mut wanted)).await })), ["wanted"]);
    assert_eq!(
        names(quote!(async {
            let mut own = f();
            save(own.drain(..)).await
        })),
        [""; 0]
    );
    assert_eq!(
        names(quote!(async {
            drop(tx);
            text.append(name);
            save().await
        })),
        [""; 0]
    );
}

#[test]
fn dropping_a_kept_argument_releases_nothing() {
    let cases = r"
        tx     | drop(tx); rx.recv().await; done()
        permit | std::mem::drop(permit); save().await
               | save().await?; drop(tx); done()
               | drop(list); drop(lent); save().await
               | let tx = channel(); drop(tx); save().await
               | let own = tx.clone(); drop(own); save().await
               | if a { drop(tx); return x; } save().await
    ";
    check(Warning::KeptArgument, "", cases);
}

#[test]
fn a_panic_in_the_scan_costs_only_the_warnings() {
    let stale = format!("{SIGNATURE} {{ api.replace(n, params, desired).await }}");
    assert!(!emit(|| findings("", &stale)).is_empty());
    assert!(emit(|| panic!("a bug in the scan")).is_empty());
}
