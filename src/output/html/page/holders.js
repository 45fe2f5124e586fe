// Who held a lock during the selected waits for it.

import { BLOCKED } from "./profile.js";
import { shareWithin } from "./query.js";

function addTo(map, key, amount) {
  map.set(key, (map.get(key) ?? 0) + amount);
}

/**
 * The waits say how much each holding thread owes. Its holds within the range share that among its
 * stacks. Merged waits name no thread, so there all of the lock's holds share all of its waiting.
 * Returns `places`, each with a `chain`, a `reason` and `ns`; and `threads`, a map to ns.
 */
export function holdersOf(selection, lock) {
  const { cells, contexts, holds, reasons, sliceNs } = selection.profile;
  const party = (thread) => (sliceNs > 0 ? 0 : thread);
  const owed = new Map();
  selection.forEachWait((cell, weight) => {
    const context = cells.context[cell];
    if (contexts.lock[context] === lock && contexts.state[context] === BLOCKED) {
      addTo(owed, party(cells.holder[cell]), weight);
    }
  });

  const [parts, seen] = [new Map(), new Map()];
  for (let hold = 0; hold < holds.count; hold++) {
    if (holds.lock[hold] !== lock || !owed.has(party(holds.thread[hold]))) continue;
    const ns = holds.ns[hold] * shareWithin(holds.start[hold], holds.length[hold], ...selection.range);
    if (ns === 0) continue;
    parts.set(hold, ns);
    addTo(seen, party(holds.thread[hold]), ns);
  }

  const [places, threads] = [new Map(), new Map()];
  const add = (chain, reason, thread, ns) => {
    const isUnknown = thread === 0;
    const key = 2 * (chain * reasons.length + reason) + isUnknown;
    if (!places.has(key)) places.set(key, { chain, reason, isUnknown, ns: 0 });
    places.get(key).ns += ns;
    addTo(threads, thread, ns);
  };
  for (const [hold, ns] of parts) {
    const thread = holds.thread[hold];
    add(holds.chain[hold], holds.reason[hold], holds.isUnknown[hold] ? 0 : thread,
      (ns * owed.get(party(thread))) / seen.get(party(thread)));
  }
  for (const [thread, ns] of owed) if (!seen.has(thread)) add(0, 0, thread, ns);
  return { places: [...places.values()], threads };
}
