// Long names, cut so that what tells them apart stays: in C++ and Rust that is at both ends.

const BRACKET = /operator(?:<=>|<<=?|>>=?|->\*?|[<>]=?)|->|[<>]/g;
/** In fewer letters, the start of a plain name says more than scraps of both its ends. */
const ROOM_FOR_ENDS = 16;

/** Replaces what lies within more than `kept` pairs of angle brackets with "…". */
function collapse(name, kept) {
  let [out, depth, from] = ["", 0, 0];
  for (const { 0: token, index } of name.matchAll(BRACKET)) {
    if (token === "<" && depth++ === kept) out += `${name.slice(from, index)}<…`;
    if (token === ">" && depth > 0 && --depth === kept) from = index;
  }
  return depth > kept ? name : out + name.slice(from);
}

/** Drops template arguments, the innermost first, until the name has at most `room` letters. */
export function withoutArguments(name, room) {
  let short = name;
  // Python's "<module>" and Java's "Shop.<init>" have none.
  if (!/::|\w</.test(name)) return name;
  for (let kept = 2; kept >= 0 && short.length > room; kept--) short = collapse(name, kept);
  return short;
}

/** The same, and then drops the middle. */
export function shorten(name, room) {
  const short = withoutArguments(name, room);
  if (short.length <= room) return short;
  if (room < ROOM_FOR_ENDS && !short.includes("::")) return `${short.slice(0, Math.max(room - 1, 0))}…`;
  const head = Math.floor((room - 1) * (/::|[ /]/.test(short) ? 0.35 : 0.6));
  return `${short.slice(0, head)}…${short.slice(short.length - (room - 1 - head))}`;
}
