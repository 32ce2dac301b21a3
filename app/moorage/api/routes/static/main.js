// Starts each section, and keeps them current.

import { get } from "./api.js";
import { refreshDecisions, startDecisions } from "./decisions.js";
import { offerProfiles, startExplain } from "./explain.js";
import { refreshProfiles } from "./profiles.js";
import { showNotices, showStatus } from "./status.js";
import { refreshUsage } from "./usage.js";

const REFRESH_MS = 5000;
// Usage lists every node, and the process that builds it also answers kube-scheduler.
const USAGE_MS = 30000;
let usageDue = 0;
let configHash = null;

async function refresh() {
  let status = null;

  async function statusAndProfiles() {
    status = await get("v1/status");
    showStatus(status);
    if (status.configHash === configHash) return;
    offerProfiles(await refreshProfiles());
    configHash = status.configHash;
  }

  async function usage() {
    if (Date.now() < usageDue) return;
    await refreshUsage();
    usageDue = Date.now() + USAGE_MS;
  }

  const results = await Promise.allSettled([statusAndProfiles(), usage(), refreshDecisions()]);
  showNotices(status, results.map((result) => result.reason).filter(Boolean));
}

async function keepCurrent() {
  await refresh();
  setTimeout(() => {
    if (document.hidden) document.addEventListener("visibilitychange", keepCurrent, { once: true });
    else keepCurrent();
  }, REFRESH_MS);
}

startExplain();
startDecisions();
keepCurrent();
