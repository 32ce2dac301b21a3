// Starts each section, and keeps them current.

import { giveUpAnswer, retryAnswer, startAnswer } from "./answer.js";
import { get } from "./api.js";
import { refreshDecisions, startDecisions } from "./decisions.js";
import { refreshGangs } from "./gangs.js";
import { refreshProfiles } from "./profiles.js";
import { offerProfiles, startQuestion } from "./question.js";
import { showNotices, showStatus } from "./status.js";
import { refreshUsage } from "./usage.js";

const REFRESH_MS = 5000;
let configHash = null;
let wasDown = false;

async function refresh() {
  let status = null;

  async function statusAndProfiles() {
    status = await get("v1/status");
    showStatus(status);
    if (status.configHash === configHash) return;
    offerProfiles(await refreshProfiles());
    configHash = status.configHash;
  }

  const sections = [statusAndProfiles(), refreshUsage(), refreshGangs(), refreshDecisions()];
  const results = await Promise.allSettled(sections);
  showNotices(status, results.map((result) => result.reason).filter(Boolean));
  if (!status && results[0].reason.timedOut) giveUpAnswer(results[0].reason);
  const isDown = !status || Boolean(status.unready);
  if (!isDown) retryAnswer(wasDown);
  wasDown = isDown;
}

async function keepCurrent() {
  await refresh();
  setTimeout(() => {
    if (document.hidden) document.addEventListener("visibilitychange", keepCurrent, { once: true });
    else keepCurrent();
  }, REFRESH_MS);
}

startQuestion();
startAnswer();
startDecisions();
keepCurrent();
