// The rows of the timeline: processes with their threads, sorted and searched.

import { el } from "./dom.js";
import { formatDuration, plural } from "./format.js";
import { matcherOf } from "./search.js";

/** Rows and threads both have these fields. */
const ORDERS = {
  start: (a, b) => a.startNs - b.startNs,
  running: (a, b) => b.running - a.running,
  waiting: (a, b) => b.waiting - a.waiting,
  duration: (a, b) => b.endNs - b.startNs - (a.endNs - a.startNs),
  name: (a, b) => (a.name > b.name) - (a.name < b.name),
};

function searchThreads(threads, text) {
  if (text.trim() === "") return threads;
  try {
    const matches = matcherOf(text);
    return threads.filter(({ name, command, tid }) => [name, command, `${tid}`].some(matches));
  } catch {
    // The pattern is still being typed.
    return threads;
  }
}

function processesOf(threads) {
  const processes = new Map();
  for (const thread of threads) {
    const { command: name, pid, startNs, endNs } = thread;
    const process = processes.get(thread.process) ??
      { name, pid, startNs, endNs, running: 0, waiting: 0, threads: [] };
    processes.set(thread.process, process);
    process.threads.push(thread);
    process.startNs = Math.min(process.startNs, startNs);
    process.endNs = Math.max(process.endNs, endNs);
    process.running += thread.running;
    process.waiting += thread.waiting;
  }
  return processes;
}

/** A row has a `process`, a `thread`, or both if that is the process's only one. */
export function listRows({ profile, order, threads: text }) {
  const sampled = profile.threads.filter(({ first, last }) => last > first);
  const found = new Set(searchThreads(sampled, text));
  return [...processesOf(sampled).values()].sort(ORDERS[order]).flatMap((process) => {
    const threads = process.threads.filter((thread) => found.has(thread)).sort(ORDERS[order]);
    if (threads.length === 0) return [];
    if (process.threads.length === 1) return [{ process, thread: threads[0] }];
    return [{ process }, ...threads.map((thread) => ({ thread }))];
  });
}

export function isChosen({ process, thread }, { pid, tid }) {
  return process ? process.pid === pid || thread?.tid === tid : thread.tid === tid;
}

/** The change of state that chooses a row, or lets go of it. */
export function choiceOf(row, state) {
  if (isChosen(row, state)) return { pid: null, tid: null };
  return row.process ? { pid: row.process.pid, tid: null } : { pid: null, tid: row.thread.tid };
}

export function describeRow({ process, thread }) {
  const { name, startNs, endNs } = process ?? thread;
  const facts = process
    ? [`process ${process.pid}`, plural(process.threads.length, "thread")]
    : [`thread ${thread.tid}`, thread.command];
  return { name, facts: [...facts, `lasted ${formatDuration(endNs - startNs)}`].join(" · ") };
}

export function rowLabel(row) {
  const { name, facts } = describeRow(row);
  const { process, thread } = row;
  const remark = process ? formatDuration(process.endNs - process.startNs) : `${thread.tid}`;
  return el(process ? "div.process" : "div.thread", { title: `${name}\n${facts}` },
    el("span.name", name), el("span.muted", remark));
}
