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
                     permit: Option<Arc<OwnedSemaphorePermit>>, lent: &Sender<u8>) -> Result<Pod>";
    for case in cases.trim().lines() {
        let (expected, body) = case.split_once('|').unwrap();
        let function = format!("{signature} {{ {body} }}");
        let found = findings(options, &function);
        assert!(found.iter().all(|finding| finding.warning == warning), "{body}");
        let names: Vec<_> = found.iter().map(|finding| &finding.name).collect();
        assert_eq!(names, expected.split_whitespace().collect::<Vec<_>>(), "{body}");
        let allowed = format!("allow = [{}], {options}", warning.as_str());
        assert!(findings(&allowed, &function).is_empty(), "{body}");
    }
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
    "#;
    check(Warning::StaleWrite, "attempt = attempt", cases);
}

#[test]
fn a_variable_is_stale_once_it_is_written() {
    let cases = r"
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
    ";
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
