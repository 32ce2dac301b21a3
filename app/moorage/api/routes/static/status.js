// The state of the service, when each verb was last called, and what needs attention.

import { byId, el, fill, fillIfChanged } from "./dom.js";
import { ago, count } from "./format.js";

export function showStatus(status) {
  const { version, kubernetesVersion, state, nodes, pods, holds, configHash, lastCalled } = status;
  const sizes = [count(nodes, "node"), count(pods, "pod"), holds && count(holds, "hold")];
  const versions = [`Kubernetes ${kubernetesVersion}`, `config ${configHash}`, `v${version}`];
  const facts = [...sizes, ...versions].filter(Boolean).join(" · ");
  fillIfChanged(byId("facts"), el("span.tag", {}, state), " ", facts);
  fill(byId("verbs"), Object.entries(lastCalled).map(([verb, time]) =>
    el("div.tile", {},
      el("dt.quiet", {}, `/${verb}`),
      el("dd", {},
        time ? el("time", { datetime: time, title: time }, ago(time)) : "never called"))));
}

/** `status` is null if it could not be read. */
export function showNotices(status, problems) {
  // Every route that waits for the state repeats the reason that the status gives.
  const failures = status?.unready
    ? [`Not ready: ${status.unready}`]
    : [...new Set(problems.map((problem) => problem.message))];
  const ignored = status?.state === "attached" && !Object.values(status.lastCalled).some(Boolean);
  const isStale = problems.length > 0 && byId("facts").hasChildNodes();
  fillIfChanged(byId("notices"),
    failures.length > 0 && el("div.notice.bad", {},
      failures.map((text) => el("p", {}, text)),
      isStale && el("p", {}, "What is shown may be out of date. The page keeps trying.")),
    status?.reloadError && el("p.notice.bad", {},
      `The new configuration was refused, so the last good one still runs: ${status.reloadError}`));
  fillIfChanged(byId("advice"),
    ignored && el("p.notice", {},
      "kube-scheduler has not called Moorage yet. If pods are being scheduled, check its ",
      "configuration with ", el("code", {}, "moorage scheduler-config --check FILE"), "."));
}
